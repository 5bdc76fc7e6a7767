#pragma once

#include "ops/sample/taps.hpp"

namespace hekla {

/// How one axis changes.
struct Stretch {
  std::int64_t input = 0;
  std::int64_t output = 0;
  // The scale is a fraction, so that a place exactly between two pixels comes out exactly there.
  double numerator = 1;
  double denominator = 1;
  bool by_scale = false;  ///< The numerator is one of the model's `scales`.
  // The part of the input that is kept, where the transformation crops.
  double start = 0;
  double end = 1;
};

/// The attributes of ONNX's Resize that hold for all axes, with its names for the choices.
struct ResizeMethod {
  Interpolation interpolation = Interpolation::nearest;
  std::string_view transformation = "asymmetric";
  /// Empty for that of opsets up to 10, which round down to enlarge and up to shrink.
  std::string_view rounding;
  double cubic_coefficient = -0.75;
  double extrapolation = 0;
  bool antialias = false;
  bool exclude_outside = false;
};

/// Takes a stretch for each axis, and keeps the layout.
Value resize(Builder& b, const Value& x, std::span<const Stretch> stretches, const ResizeMethod& method);

}  // namespace hekla
