#pragma once

#include "backend/execution/value.hpp"

namespace hekla {

// These views may split an axis where strides require it. Only the order of their elements has a meaning.

/// `x` seen with the axes `sizes`, which are then put in `order`. Nothing if strides cannot express it.
std::optional<Value> regrouped(const Value& x, const Sizes& sizes, const Shape& order);

/// What `x` would show if its tensor held the elements of `source`. Nothing unless `x` shows all of them.
std::optional<Value> seen_through(const Value& x, const Value& source);

}  // namespace hekla
