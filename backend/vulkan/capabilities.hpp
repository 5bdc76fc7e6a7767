#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

namespace hekla {

/// The size of one cooperative matrix product, of fp16 operands with an fp32 sum.
struct MatrixShape {
  std::uint32_t m = 0;
  std::uint32_t n = 0;
  std::uint32_t k = 0;
  bool half_sums = false;  ///< Whether a sum of this size can also be made of halves.
};

/// For each task that a kernel has several ways to do, the name of the way that was measured to be fastest.
using Tuning = std::map<std::string, std::string>;

/// What planning may rely on. The defaults are the least that Vulkan 1.1 promises.
struct Capabilities {
  std::uint32_t workgroups = 65535;  ///< On each axis.
  std::uint32_t invocations = 128;
  std::uint32_t shared_bytes = 16384;
  std::uint32_t push_constant_bytes = 128;
  std::uint32_t storage_buffers = 4;
  std::uint64_t storage_range = std::uint64_t{1} << 27;
  std::uint32_t image_side = 4096;
  bool graphics = false;

  /// A size that a kernel can ask all its subgroups to have, with shuffles; 0 if there is none.
  std::uint32_t subgroup_size = 0;
  bool storage8 = false;
  bool storage16 = false;
  bool float16 = false;
  bool int64 = false;
  /// False where the driver's `roundEven` takes a tie away from zero.
  bool rounds_to_even = true;
  std::optional<MatrixShape> matrix;
  /// With `matrix`: VK_NV_cooperative_matrix2 multiplies tiles of any multiple of 32 with 128 or 256 threads.
  bool workgroup_matrices = false;

  /// How many workgroups it takes to occupy the device. A guess, where the driver does not say.
  std::uint32_t compute_units = 16;
  /// False where unrolling large loops gains little and takes the driver seconds, as on a CPU.
  bool unrolls = false;
  /// Rates that the device can be trusted to keep up, from which the time of a submission is estimated.
  double operations_per_second = 80e9;
  double bytes_per_second = 8e9;
  std::shared_ptr<const Tuning> tuning;
};

/// Every device can bind a buffer at a multiple of this.
constexpr std::uint64_t binding_alignment = 256;

}  // namespace hekla
