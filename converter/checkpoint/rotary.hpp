#pragma once

#include <array>
#include <span>

#include "hekla/tensor.hpp"

namespace hekla::checkpoint {

/// Rotary embedding. Every kind of scaling divides the frequencies, and some enlarge the cosines and sines.
struct Rotary {
  /// For the first `size` features of a head. Throws unless those are whole pairs.
  Rotary(double theta, std::int64_t size, std::int64_t head_size);

  void scale_linearly(double factor);
  /// Throws unless there is a positive divisor for each pair.
  void divide(std::span<const double> divisors);
  /// Llama 3.1's: pairs that turn fewer than `few_turns` times in the trained length are scaled, those that turn more
  /// than `many_turns` times are not, and those between partly.
  void scale_slow_pairs(double factor, double trained_length, double few_turns, double many_turns);
  /// YaRN, which does likewise, blending by a pair's index.
  void scale_by_yarn(double factor, double trained_length, double few_turns, double many_turns);

  /// The cosines and the sines: [position, pair].
  [[nodiscard]] std::array<Tensor, 2> tables(std::int64_t positions) const;

  double base;
  std::vector<double> frequencies;
  double magnitude = 1;
};

}  // namespace hekla::checkpoint
