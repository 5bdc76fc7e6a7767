#pragma once

#include <set>

#include "backend/vulkan/compiler.hpp"
#include "backend/vulkan/interface.hpp"

namespace hekla::vulkan {

struct Context;

/// What has been enabled on a device, beyond what its `Capabilities` tell.
struct Features {
  /// Those of SPIR-V, by number.
  std::set<std::uint32_t> capabilities;
  Packing packing = Packing::basic;
  /// A pipeline can ask for its accesses to be kept within bounds.
  bool robustness = false;
};

/// Makes the context's logical device, with every feature that a shader may use and the physical device has.
void create_device(Context& context);

/// Throws, naming it, if a shader needs a feature that the device lacks or is past one of its limits.
void check_support(const Context& context, const Interface& interface);

}  // namespace hekla::vulkan
