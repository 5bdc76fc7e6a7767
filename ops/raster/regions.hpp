#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// Elements of a tensor in row-major order: an offset, and a stride for each axis of a region.
struct Walk {
  std::int64_t offset = 0;
  Shape strides;
};

struct Region {
  Value source;
  Shape size;
  Walk from;
  Walk to;
};

/// A tensor that has each region's elements, those of later ones where they overlap, and zeros elsewhere. Throws if a
/// region reaches outside its source or the result, or puts two elements in one place.
Value raster(Builder& b, std::span<const Region> regions, const Value& like, const Shape& shape);

}  // namespace hekla
