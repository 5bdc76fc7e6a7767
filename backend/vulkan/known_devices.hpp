#pragma once

#include <string_view>

#include "backend/vulkan/capabilities.hpp"

namespace hekla::vulkan {

/// What a driver says of the subgroups of compute shaders.
struct SubgroupOffer {
  std::uint32_t usual = 0;
  /// The rest needs Vulkan 1.3 or VK_EXT_subgroup_size_control.
  std::uint32_t least = 0;
  std::uint32_t most = 0;
  bool full_with_shuffles = false;
  bool can_be_required = false;
};

/// What a device is told apart by.
struct DeviceIdentity {
  std::uint32_t vendor = 0;
  std::uint32_t model = 0;
  SubgroupOffer subgroups;
  /// Whether it has an instruction for the dot product of signed with unsigned bytes.
  bool mixed_dot_products = false;
  std::uint32_t driver = 0;  ///< A `VkDriverId`, from Vulkan 1.2 on.
};

/// What is known of some devices, beyond what Vulkan tells. A row of the table in known_devices.cpp.
struct KnownDevice {
  std::string_view name;
  // Which devices. Those of these that are left out match any.
  std::uint32_t vendor = 0;
  std::uint32_t first_model = 0;
  std::uint32_t last_model = 0xFFFFFFFF;
  std::uint32_t least_subgroup = 0;
  bool mixed_dot_products = false;
  std::uint32_t driver = 0;

  /// Unless the driver counts them.
  std::uint32_t cores = 16;
  Registers registers;
  bool fills_cores = true;
  /// A subgroup has the same registers at any size, so the smallest leaves a thread the most.
  bool prefers_least_subgroups = false;
  /// Any cooperative matrices that the driver offers are made of ordinary instructions.
  bool emulates_matrices = false;
  /// With larger subgroups the compiler crashes on 64-bit integers, matrices and depth tests, and rounds ties wrongly.
  std::uint32_t largest_sound_subgroup = 128;
  bool packs_infinity = true;
  bool exp_keeps_nan = true;
  /// Otherwise the compiler takes minutes over a kernel whose loops are unrolled.
  bool bears_unrolling = true;
};

/// The first row that matches. The last one matches every device.
const KnownDevice& known_device(const DeviceIdentity& identity);

/// How a pipeline gets full subgroups of one size.
enum class SubgroupControl : std::uint8_t {
  required,   ///< It names the size.
  only_size,  ///< The device has no other.
  old_spirv,  ///< It is made from SPIR-V before 1.6, for which the size may not vary from the usual one.
};

struct Subgroups {
  std::uint32_t size = 0;  ///< 0 if kernels must do without.
  SubgroupControl control = SubgroupControl::required;

  bool operator==(const Subgroups&) const = default;
};

Subgroups subgroups_for(const DeviceIdentity& identity);

}  // namespace hekla::vulkan
