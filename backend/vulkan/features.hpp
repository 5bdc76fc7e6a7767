#pragma once

#include <set>

#include "backend/vulkan/compiler.hpp"
#include "backend/vulkan/interface.hpp"
#include "hekla/vulkan.hpp"

namespace hekla::vulkan {

struct Context;

/// What has been enabled on a device, beyond what its `Capabilities` tell.
struct Features {
  /// Those of SPIR-V, by number.
  std::set<std::uint32_t> capabilities;
  Packing packing = Packing::basic;
  /// A pipeline can ask for its accesses to be kept within bounds.
  bool robustness = false;
  /// A pipeline can be asked for its registers and spills.
  bool statistics = false;
};

/// Every feature that a shader may use and that the context's physical device has.
DeviceWishes wishes_of(const Context& context);

/// Notes which of them a device was made with, and takes from the context's capabilities those that need others.
void keep_to_enabled(Context& context, const VkDeviceCreateInfo& info);

/// Throws, naming it, if a shader needs a feature that the device lacks or is past one of its limits.
void check_support(const Context& context, const Interface& interface);

}  // namespace hekla::vulkan
