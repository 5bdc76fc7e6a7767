#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// How a region is cut into bins, and each bin sampled.
struct Bins {
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  /// Along each side of a bin. With 0, as many as it is long in pixels.
  std::int64_t samples = 0;
  /// From the boxes' units to pixels.
  double scale = 1;
  bool half_pixel = true;
  bool maximum = false;
};

/// ONNX's RoiAlign. Each box is [left, top, right, bottom] in the image that `images` names for it.
Value pool_regions(Builder& b, const Value& x, const Value& boxes, const Value& images, const Bins& bins);

}  // namespace hekla
