#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hekla/tensor.hpp"

namespace hekla {

/// One cooperative matrix multiplication that a device offers: M by K times K by N.
struct MatrixShape {
  std::uint32_t m = 0;
  std::uint32_t n = 0;
  std::uint32_t k = 0;
  DataType left = DataType::float16;
  DataType right = DataType::float16;
  DataType accumulator = DataType::float32;

  bool operator==(const MatrixShape&) const = default;
};

/// Which elements of a cooperative matrix each lane of a subgroup holds, as a linear layout: every bit of a lane's
/// number, and of an element's number within the lane, adds its own amount to the position `16 * row + column`.
struct FragmentLayout {
  std::vector<std::uint32_t> lane_bits;  ///< With 0 where lanes hold copies.
  std::vector<std::uint32_t> element_bits;

  bool operator==(const FragmentLayout&) const = default;
};

/// The layouts of the three matrices of a multiplication. The columns of both operands are along K.
struct FragmentLayouts {
  FragmentLayout left;
  FragmentLayout right;
  FragmentLayout accumulator;
  /// Whether kernels exchange the operands and make the transposed product, where that gives a lane more of a row.
  bool swapped = false;

  bool operator==(const FragmentLayouts&) const = default;
};

/// A device's registers, in words of 32 bits. The defaults are NVIDIA's.
struct Registers {
  std::int64_t core = 65536;
  std::int64_t thread = 255;
  /// Those of a thread's that the driver's compiler needs for indices and for what it has in flight.
  std::int64_t reserved = 19;
  /// With so few, kernels fetch nothing ahead and keep their loops rolled.
  bool scarce = false;

  /// Whether each of a workgroup's threads can keep so many words of data without spilling.
  [[nodiscard]] bool hold(std::int64_t words, std::int64_t threads) const {
    return words + reserved <= std::min(thread, core / threads);
  }
};

/// For each task that has several kernel variants, the name of the variant that was measured to be fastest.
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
  bool subgroup_arithmetic = false;
  bool storage8 = false;
  bool storage16 = false;
  bool float16 = false;
  bool int64 = false;
  bool float64 = false;  ///< Only with `int64`, which its functions use.
  /// Set by planning, where the precision lets kernels compute with a float64 as a float32.
  bool narrows_float64 = false;
  /// Whether a kernel can ask that conversions to halves round to the nearest even.
  bool rounds_halves = false;
  /// The sum of the widths, of 16, 32 and 64 bits, for which it can ask that NaN and infinity are preserved.
  std::uint32_t preserved_widths = 0;
  /// False where the driver's `roundEven` takes a tie away from zero.
  bool rounds_to_even = true;
  /// False where its conversion to halves makes NaN of infinity.
  bool packs_infinity = true;
  /// False where its `exp` makes infinity of NaN.
  bool exp_keeps_nan = true;
  /// Whether one instruction sums the products of four pairs of bytes.
  bool dot_products = false;
  /// What a subgroup can multiply with VK_KHR_cooperative_matrix.
  std::vector<MatrixShape> matrices;
  /// Of `half_matrix()`, if the device has been asked for them and has passed a check.
  std::optional<FragmentLayouts> fragments;

  /// How many workgroups it takes to occupy the device. From known_devices.cpp, where the driver does not say.
  std::uint32_t compute_units = 16;
  Registers registers;
  /// Whether a large matmul must have a workgroup for every core, whatever estimates say that were fitted elsewhere.
  bool fills_cores = false;
  /// False where unrolling large loops gains little and takes the driver seconds, as on a CPU.
  bool unrolls = false;
  /// Rates that the device can be trusted to keep up, from which the time of a submission is estimated.
  double operations_per_second = 80e9;
  double bytes_per_second = 8e9;
  std::shared_ptr<const Tuning> tuning;
  /// With tuning, whether a task lists every variant that fits the device, and not only the promising ones.
  bool lists_all_variants = false;
  /// The shaders that have failed `hekla selftest` on this driver.
  std::vector<std::string> faulty_kernels;

  [[nodiscard]] bool trusts(std::string_view kernel) const { return std::ranges::count(faulty_kernels, kernel) == 0; }

  /// The largest matrix of fp16 operands and fp32 accumulators whose sides are 8 or 16, which the kernels' tiles need.
  [[nodiscard]] std::optional<MatrixShape> half_matrix() const {
    return largest_matrix(DataType::float16, DataType::float32, 16);
  }
  /// Likewise of int8 and int32, whose K may also be 32.
  [[nodiscard]] std::optional<MatrixShape> byte_matrix() const {
    return largest_matrix(DataType::int8, DataType::int32, 32);
  }
  void drop_byte_matrices() {
    std::erase_if(matrices, [](const MatrixShape& shape) { return shape.left == DataType::int8; });
  }

 private:
  [[nodiscard]] std::optional<MatrixShape> largest_matrix(DataType operands, DataType accumulator,
                                                          std::uint32_t most_k) const {
    const auto fits = [](std::uint32_t side) { return side == 8 || side == 16; };
    std::optional<MatrixShape> best;
    for (const MatrixShape& shape : matrices) {
      if (shape != MatrixShape{shape.m, shape.n, shape.k, operands, operands, accumulator} || !fits(shape.m) ||
          !fits(shape.n) || (!fits(shape.k) && shape.k != most_k))
        continue;
      if (!best || shape.m * shape.n * shape.k > best->m * best->n * best->k) best = shape;
    }
    return best;
  }
};

/// Every device can bind a buffer at a multiple of this.
constexpr std::uint64_t binding_alignment = 256;

}  // namespace hekla
