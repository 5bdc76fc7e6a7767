#pragma once

#include <vector>

#include "backend/execution/kernel.hpp"
#include "ops/matmul/timing.hpp"

namespace hekla {

/// `batch` matmuls, each of an M by K matrix and a K by N one.
struct MatmulSize {
  Size batch = 1;
  Size m;
  Size n;
  Size k;

  /// Pins all four.
  [[nodiscard]] std::array<std::int64_t, 4> numbers() const { return {batch, m, n, k}; }
  /// At the end of the plan's range, which is what variants are chosen for.
  [[nodiscard]] MatmulSize upper_bound() const {
    return {batch.upper_bound(), m.upper_bound(), n.upper_bound(), k.upper_bound()};
  }

  [[nodiscard]] double arithmetic() const {
    return 2 * static_cast<double>((batch * m * n).upper_bound()) * static_cast<double>(k.upper_bound());
  }
};

struct Extent {
  std::int64_t m = 1;
  std::int64_t n = 1;
  std::int64_t k = 1;

  bool operator==(const Extent&) const = default;
  void define(Kernel& kernel, const std::string& name) const;
};

/// A view that reads a quantized weight as float32. Rounding it to the model's narrow floats would cost more than
/// decoding it.
inline Value decoded_as_floats(Value weight) {
  weight.type = DataType::float32;
  return weight;
}

/// Tells `divided` of shaders/prelude.glsl the greatest number that a kernel divides.
void allow_quotients(Kernel& kernel, std::int64_t most);

/// What shaders/fragments.glsl multiplies at once, and with how many threads.
struct Tier {
  Extent fragment{1, 4, 4};
  /// In the scalar tier a single thread takes the place of a subgroup.
  std::int64_t subgroup_threads = 1;
  std::int64_t word_lanes = 4;
  bool cooperative = false;
  /// Its operands are int8, and its accumulators int32.
  bool bytes = false;

  /// Cooperative matrices where `halves` allows them and the device has them, and otherwise scalars.
  static Tier of(const Capabilities& capabilities, bool halves);

  /// For int8, on cooperative matrices if asked, which the device must then have.
  static Tier of_bytes(const Capabilities& capabilities, bool cooperative);

  bool operator==(const Tier&) const = default;
  [[nodiscard]] std::string_view name() const { return cooperative ? "cooperative" : "scalar"; }
  void define(Kernel& kernel) const;
};

/// The tables are for subgroups of 32 on matrices of 16 by 16. Where both are smaller and registers are scarce, more
/// subgroups make up for it.
Extent widened(Extent subgroups, const Tier& tier, const Capabilities& capabilities);

/// How shaders/matmul.comp divides a workgroup's work.
struct Tile {
  Extent subgroups;
  Extent fragments;  ///< Of each subgroup.
  /// Split-K: among how many workgroups K is split, at the cost of a second dispatch.
  std::int64_t splits = 1;
  /// How many of a subgroup's rows of fragments pass through shared memory at once, at the end.
  std::int64_t pass_fragments = 1;
  Tier tier;

  bool operator==(const Tile&) const = default;
  [[nodiscard]] Extent size() const;
  [[nodiscard]] std::int64_t threads() const { return subgroups.m * subgroups.n * subgroups.k * tier.subgroup_threads; }
  [[nodiscard]] std::int64_t shared_bytes() const;
  /// The accumulators, fragments and prefetched operands in one thread's registers.
  [[nodiscard]] std::int64_t held_words(const Registers& registers) const;
  [[nodiscard]] Size workgroups(const MatmulSize& whole) const;
  [[nodiscard]] std::string name() const;
  /// The estimated time of a matmul, in cycles of one core.
  [[nodiscard]] double cycles(const MatmulSize& whole, const Capabilities& capabilities) const;
};

/// The tile of a tier that fits the device and best suits the matmul.
Tile usual_tile(const MatmulSize& size, const Capabilities& capabilities, const Tier& tier);

/// Those that are worth measuring against it, in no order.
std::vector<Tile> other_tiles(const MatmulSize& size, const Capabilities& capabilities, const Tier& tier);

}  // namespace hekla
