#pragma once

#include "ops/sample/taps.hpp"

namespace hekla {

/// What lies outside an image. The last two mirror it, at its outer edge and at the centres of its outermost pixels.
enum class PaddingMode : std::uint8_t { zeros, border, mirror_at_edge, mirror_at_centre };

/// Samples images [image, channel, place…] at points that the device computes, and gives [image, point, channel].
/// Each dimension has a float32 or float64 tensor [image, point] of coordinates, which are whole at the centres of
/// pixels.
Value interpolate(Builder& b, const Value& x, const Values& coordinates, Interpolation interpolation,
                  PaddingMode padding_mode);

}  // namespace hekla
