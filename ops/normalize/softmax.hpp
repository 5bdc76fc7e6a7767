#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// Softmax over the elements that differ only in `axes`, or its logarithm.
Value softmax(Builder& b, const Value& x, const Shape& axes, bool logarithm = false);

}  // namespace hekla
