#pragma once

#include "ops/builder.hpp"

namespace hekla {

enum class Direction : std::uint8_t { ascending, descending };

/// The int32 positions of the first `count` elements along an axis, once it is sorted. Equal elements keep their
/// order, and NaN is greater than any number.
Value sorted_positions(Builder& b, const Value& x, std::int64_t axis, std::int64_t count, Direction direction);

}  // namespace hekla
