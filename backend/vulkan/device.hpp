#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "backend/vulkan/capabilities.hpp"
#include "hekla/device.hpp"

struct VkPhysicalDevice_T;

namespace hekla {
struct DeviceWishes;
struct HostDevice;
}  // namespace hekla

namespace hekla::vulkan {

/// The handles of an open device. Whatever is made on it shares it, so objects may be destroyed in any order.
struct Context;

/// The devices that can compute, best first.
std::vector<DeviceInfo> list_devices();

DeviceWishes wishes_for(VkInstance_T* instance, VkPhysicalDevice_T* physical, std::uint32_t api_version,
                        const DeviceOptions& options);

class Device {
 public:
  /// Opens the device that `choose` picks from `list_devices()`. With `validate`, every shader goes through
  /// SPIRV-Tools, and a finding of the validation layers (synchronization too) fails the next submission.
  Device(const std::function<std::size_t(std::span<const DeviceInfo>)>& choose, const DeviceOptions& options,
         bool validate);
  Device(const HostDevice& host, const DeviceOptions& options);

  /// Throws in a child that was forked after the device was opened.
  void check_process() const;

  [[nodiscard]] const DeviceInfo& info() const;
  [[nodiscard]] const Capabilities& capabilities() const;
  /// The most that one buffer can hold, and one allocation can be trusted to.
  [[nodiscard]] std::uint64_t buffer_bytes() const;
  /// What can still be allocated for kernels. Other programs' use counts only where the driver reports it.
  [[nodiscard]] std::uint64_t free_bytes() const;
  [[nodiscard]] const std::shared_ptr<Context>& context() const { return context_; }

 private:
  std::shared_ptr<Context> context_;
};

}  // namespace hekla::vulkan
