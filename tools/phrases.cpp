#include "tools/phrases.hpp"

#include <array>

#include "backend/base/formatted.hpp"
#include "backend/vulkan/lavapipe.hpp"

namespace hekla::tools {

std::string_view kind_phrase(DeviceKind kind) {
  switch (kind) {
    case DeviceKind::discrete_gpu: return "discrete GPU";
    case DeviceKind::integrated_gpu: return "integrated GPU";
    case DeviceKind::virtual_gpu: return "virtual GPU";
    case DeviceKind::cpu: return "CPU";
    case DeviceKind::reference: return "CPU reference";
    case DeviceKind::other: break;
  }
  return "other device";
}

std::string device_phrase(const DeviceInfo& device) {
  if (device.kind == DeviceKind::reference) return device.name + ", on the CPU without Vulkan";
  if (device.kind != DeviceKind::cpu) return device.name;
  return formatted("{}, {} on the CPU, not a GPU", device.name,
                   vulkan::is_lavapipe(device) ? "which is lavapipe" : "a software device");
}

std::string bytes_phrase(std::uint64_t bytes) {
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
  constexpr std::uint64_t step = 1024;
  if (bytes < step) return formatted("{} bytes", bytes);
  double amount = static_cast<double>(bytes) / step;
  std::size_t unit = 0;
  for (; amount >= step && unit + 1 < units.size(); ++unit) amount /= step;
  return formatted("{:.1f} {}", amount, units.at(unit));
}

}  // namespace hekla::tools
