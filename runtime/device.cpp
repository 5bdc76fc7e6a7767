#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <utility>

#include "backend/base/fail.hpp"
#include "backend/base/forks.hpp"
#include "backend/base/formatted.hpp"
#include "backend/vulkan/lavapipe.hpp"
#include "hekla/vulkan.hpp"
#include "runtime/device_state.hpp"
#include "runtime/fragment_probe.hpp"
#include "runtime/self_test.hpp"
#include "runtime/stored_tuning.hpp"

namespace hekla {
namespace {

bool variable_is(const char* name, std::string_view value) {
  const char* const found = std::getenv(name);
  return found != nullptr && found == value;
}

std::size_t select_device(std::span<const DeviceInfo> devices, std::string_view selector) {
  // A number past the last index may still be part of a name, as in "4090".
  std::size_t index = 0;
  const auto [end, error] = std::from_chars(std::to_address(selector.begin()), std::to_address(selector.end()), index);
  const bool number = error == std::errc() && end == std::to_address(selector.end());
  if (selector.empty() || (number && index < devices.size())) return index;

  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  std::string list;
  for (std::size_t candidate = 0; candidate < devices.size(); ++candidate) {
    const DeviceInfo& device = devices[candidate];
    const std::string names = device.name + (vulkan::is_lavapipe(device) ? " lavapipe" : "");
    const bool named = !std::ranges::search(names, selector, {}, lower, lower).empty();
    if (named && (!number || selector.size() > 2)) return candidate;
    list += formatted("{} is {}; ", candidate, device.name);
  }
  fail(R"(there is no device "{}": {}"reference" is the CPU reference)", selector, list);
}

Device with_caches(const vulkan::Device& device, const DeviceOptions& options, bool validate) {
  Capabilities capabilities = device.capabilities();
  capabilities.tuning = load_tuning(device.info());
  avoid_faulty_kernels(vulkan::DiskCache(), device.info(), capabilities);
  if (variable_is("HEKLA_MATRICES", "0")) capabilities.matrices.clear();
  if (options.uniform_parameters || variable_is("HEKLA_UNIFORM_PARAMETERS", "1")) capabilities.push_constant_bytes = 0;
  Gpu gpu{.device = device,
          .pipelines = owned_by_process(new vulkan::Pipelines(device, vulkan::DiskCache())),
          .capabilities = capabilities,
          .validate = validate};
  gpu.capabilities.fragments = probe_fragments(gpu);
  return DeviceAccess::wrap(std::move(gpu));
}

}  // namespace

std::vector<DeviceInfo> list_devices() { return vulkan::list_devices(); }

void clear_cache_folder() { vulkan::DiskCache().clear(); }

Device Device::open(std::string_view selector, const DeviceOptions& options) {
  return DeviceAccess::open(selector, options, variable_is("HEKLA_VALIDATE", "1"));
}

DeviceWishes device_wishes(VkInstance instance, VkPhysicalDevice physical_device, std::uint32_t api_version,
                           const DeviceOptions& options) {
  return vulkan::wishes_for(instance, physical_device, api_version, options);
}

Device adopt_device(const HostDevice& host, const DeviceOptions& options) {
  return with_caches(vulkan::Device(host, options), options, false);
}

const DeviceInfo& Device::info() const { return state_->info; }

void Device::drop_caches() const {
  if (const std::optional<Gpu>& gpu = DeviceAccess::gpu(*this)) gpu->pipelines->drop();
}

Device DeviceAccess::open(std::string_view selector, const DeviceOptions& options, bool validate) {
  if (selector == "reference") {
    return Device(std::make_shared<Device::State>(
        DeviceInfo{.name = "reference", .driver = "Eigen", .kind = DeviceKind::reference}));
  }
  const vulkan::Device device([&](std::span<const DeviceInfo> all) { return select_device(all, selector); }, options,
                              validate);
  return with_caches(device, options, validate);
}

const std::optional<Gpu>& DeviceAccess::gpu(const Device& device) {
  const std::optional<Gpu>& gpu = device.state_->gpu;
  if (gpu) gpu->device.check_process();
  return gpu;
}

Device DeviceAccess::wrap(Gpu gpu) {
  DeviceInfo info = gpu.device.info();
  info.cooperative_matrices = gpu.capabilities.half_matrix().has_value();
  return Device(std::make_shared<Device::State>(std::move(info), std::move(gpu)));
}

}  // namespace hekla
