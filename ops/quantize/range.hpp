#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// Two numbers: the least and the greatest among zero and the elements of `x`, which are float32. If any is NaN, so is
/// at least one of the two.
Value range_with_zero(Builder& b, const Value& x);

}  // namespace hekla
