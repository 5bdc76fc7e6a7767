#pragma once

#include "backend/graph/types.hpp"

namespace hekla {

/// A float of 8 or 4 bits. No kernel computes with one: to primitives it is an unsigned integer, its code, which is
/// also what a cast between it and an integer keeps. Only the rules of ops/quantize go between codes and values.
struct Minifloat {
  DataType type;
  std::int64_t mantissa_bits;
  std::int64_t bias;
  /// The bit of the sign. Without one the codes are plain exponents, and none is zero.
  std::int64_t sign;
  /// The code of the greatest finite value. Values rise with their codes up to it.
  std::int64_t greatest;
  /// What NaN becomes. If that is the sign alone, there is no negative zero.
  std::int64_t not_a_number;
  /// What a value past the greatest becomes, unless it saturates.
  std::int64_t overflow;

  static const Minifloat& of(DataType type);

  [[nodiscard]] double value_of(std::int64_t code) const;
  /// The code of a value that the type has. Any other gets that of a neighbour.
  [[nodiscard]] std::int64_t code_of(double value) const;
};

}  // namespace hekla
