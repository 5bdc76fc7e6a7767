#pragma once

#include "backend/execution/primitive.hpp"

namespace hekla {

/// A primitive whose result is the range of its one input, as shaders/range.glsl finds it. Where that result is the
/// input's `DeviceTensor::range`, it is encoded before the input is made, and only clears the result.
class RangeFinder : public Primitive {};

}  // namespace hekla
