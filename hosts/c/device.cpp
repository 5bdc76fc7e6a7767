#include "hosts/c/handles.hpp"

using namespace hekla;
using namespace hekla::c;

DeviceOptions c::options_of(const hekla_device_options* given) {
  const hekla_device_options options = current(given);
  return {.limits = choice_of(options.limits, Limits::minimum, "limits"),
          .get_instance_proc_addr = options.get_instance_proc_addr,
          .allocation_callbacks = options.allocation_callbacks};
}

hekla_status hekla_device_count(size_t* count) {
  return guarded([&] {
    required(count, "count") = 0;
    *count = list_devices().size();
  });
}

hekla_status hekla_device_open(const char* selector, const hekla_device_options* options, hekla_device** device) {
  return create(device, [&] { return Device::open(selector == nullptr ? "" : selector, options_of(options)); });
}

const char* hekla_device_name(const hekla_device* device) {
  return device == nullptr ? "" : device->device.info().name.c_str();
}

void hekla_device_free(hekla_device* device) { delete device; }
