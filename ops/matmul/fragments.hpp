#pragma once

#include "ops/matmul/tiles.hpp"

namespace hekla {

/// What a row adds to a position in a `FragmentLayout`.
constexpr std::uint32_t fragment_pitch = 16;

std::uint32_t position_of(const FragmentLayout& layout, std::uint32_t lane, std::uint32_t element);

/// A device's cooperative matrices with known layouts, as the kernels that stay in registers see them: with any
/// swapping already done.
class Fragments {
 public:
  /// Nothing if the layouts are not known.
  static std::optional<Fragments> of(const Capabilities& capabilities);
  /// Nothing unless an accumulator also becomes a left operand with no exchange among lanes, as attention needs.
  static std::optional<Fragments> chaining(const Capabilities& capabilities);

  /// With the right operand as the device's left one, which is the larger where an instruction is not square.
  static std::optional<Fragments> swapped(const Capabilities& capabilities);

  [[nodiscard]] const Tier& tier() const { return tier_; }
  /// The length of K for which each lane's share of both operands is whole words.
  [[nodiscard]] std::int64_t chunk() const;
  /// How many lanes hold each element of an operand, at most.
  [[nodiscard]] std::int64_t copies() const;
  /// How many neighbouring results a lane has, if a subgroup has so many fragments along N.
  [[nodiscard]] std::int64_t run(std::int64_t fragments) const;
  /// How many neighbouring columns of an accumulator a lane has.
  [[nodiscard]] std::int64_t neighbours() const;

  /// How many rows of an accumulator a lane has.
  [[nodiscard]] std::int64_t lane_rows() const;
  /// How many of a lane's elements of an accumulator may lie in its first `rows`, a power of two.
  [[nodiscard]] std::int64_t results_within(std::int64_t rows) const;

  /// Gives a kernel what shaders/matmul_registers.comp expects of the layouts.
  void define_for_matmul(Kernel& kernel, std::int64_t fragments) const;
  /// Likewise for shaders/attention_registers.comp.
  void define_for_attention(Kernel& kernel) const;

 private:
  Fragments(FragmentLayouts layouts, const Tier& tier);

  /// The bits of a fragment's K that choose a half within a word. The others choose the word.
  [[nodiscard]] std::uint32_t inner_k() const;
  void define_accumulators(Kernel& kernel) const;

  FragmentLayouts layouts_;
  Tier tier_;
};

}  // namespace hekla
