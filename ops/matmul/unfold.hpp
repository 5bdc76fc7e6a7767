#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// Rewrites a convolution of few channels and one group, so that the taps along its last axis become channels, padded
/// to a multiple of `multiple`. That wastes far less of the GEMM than padding each pixel would.
void unfold_last_axis(Builder& b, Operation& convolution, std::int64_t multiple);

}  // namespace hekla
