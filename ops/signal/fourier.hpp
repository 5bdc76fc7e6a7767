#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// A discrete Fourier transform. Neither direction divides by the length.
struct Fourier {
  std::int64_t length = 1;
  /// How many of the first results are wanted.
  std::int64_t bins = 1;
  bool inverse = false;
};

/// Takes float32 or float64 signals […, sample, part] with one part or two, and gives […, bin, 2]. A signal that is
/// shorter than the transform is padded with zeros, and a longer one is cut.
Value transform(Builder& b, const Value& signals, const Fourier& fourier);

}  // namespace hekla
