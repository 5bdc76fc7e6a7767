#include "hekla/vulkan.h"

#include "hekla/vulkan.hpp"
#include "hosts/c/handles.hpp"

using namespace hekla;
using namespace hekla::c;

struct hekla_wishes {
  DeviceWishes wishes;
};

struct hekla_device_run {
  DeviceRun run;
};

namespace {

Resources::mapped_type resource_of(const hekla_resource& given) {
  if (given.image != nullptr)
    return HostImage{given.image, given.format, given.extent, given.layout_before, given.layout_after};
  if (given.buffer != nullptr)
    return HostBuffer{given.buffer, given.offset, type_of(given.tensor), shape_of(given.tensor)};
  return view_of(given.tensor);
}

Resources resources_of(const hekla_resource* given, std::size_t count) {
  Resources resources;
  for (const hekla_resource& resource : current_list(given, count, "a list of resources")) {
    const auto [place, added] =
        resources.emplace(text_of(resource.tensor.name, "a tensor's name"), resource_of(resource));
    if (!added) throw Error("\"" + place->first + "\" is given twice");
  }
  return resources;
}

std::vector<TimelinePoint> points_of(const hekla_timeline_point* given, std::size_t count) {
  std::vector<TimelinePoint> points;
  for (const hekla_timeline_point& point : list_of(given, count, "a list of points"))
    points.push_back({point.semaphore, point.value});
  return points;
}

}  // namespace

hekla_status hekla_wishes_create(VkInstance instance, VkPhysicalDevice physical_device, uint32_t api_version,
                                 const hekla_device_options* options, hekla_wishes** wishes) {
  return create(wishes, [&] { return device_wishes(instance, physical_device, api_version, options_of(options)); });
}

VkPhysicalDeviceFeatures2* hekla_wishes_features(hekla_wishes* wishes) {
  return wishes == nullptr ? nullptr : wishes->wishes.features.get();
}

const char* const* hekla_wishes_extensions(const hekla_wishes* wishes, size_t* count) {
  return hand_out(wishes, [](const hekla_wishes& own) { return std::span(own.wishes.extensions); }, count);
}

void hekla_wishes_free(hekla_wishes* wishes) { delete wishes; }

hekla_status hekla_device_adopt(const hekla_host_device* host, const hekla_device_options* options,
                                hekla_device** device) {
  return create(device, [&] {
    const hekla_host_device given = current(&required(host, "host"));
    HostDevice own{.instance = given.instance,
                   .api_version = given.api_version == 0 ? VK_API_VERSION_1_1 : given.api_version,
                   .physical_device = given.physical_device,
                   .device = given.device,
                   .create_info = given.create_info,
                   .queue_family = given.queue_family,
                   .queue = given.queue};
    if (given.lock_queue != nullptr) own.lock_queue = std::bind_front(given.lock_queue, given.user);
    if (given.unlock_queue != nullptr) own.unlock_queue = std::bind_front(given.unlock_queue, given.user);
    return adopt_device(own, options_of(options));
  });
}

hekla_status hekla_device_run_create(hekla_session* session, const hekla_resource* inputs, size_t input_count,
                                     const hekla_resource* outputs, size_t output_count, hekla_device_run** run) {
  return create(run, [&] {
    return DeviceRun(required(session, "session").session, resources_of(inputs, input_count),
                     resources_of(outputs, output_count));
  });
}

hekla_status hekla_device_run_submit(hekla_device_run* run, const hekla_timeline_point* waits, size_t wait_count,
                                     const hekla_timeline_point* signals, size_t signal_count) {
  return guarded(
      [&] { required(run, "run").run.submit(points_of(waits, wait_count), points_of(signals, signal_count)); });
}

hekla_status hekla_device_run_record(const hekla_device_run* run, VkCommandBuffer commands) {
  return guarded([&] {
    if (commands == nullptr) throw std::invalid_argument("commands is null");
    required(run, "run").run.record(commands);
  });
}

hekla_status hekla_device_run_check(const hekla_device_run* run) {
  return guarded([&] { required(run, "run").run.check(); });
}

void hekla_device_run_free(hekla_device_run* run) { delete run; }
