#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// A loop's trips are lowered one after another, so their number is limited.
constexpr std::int64_t most_trips = 100'000;

/// Throws if `trips` is past the limit.
void check_trips(std::int64_t trips);

/// Joins values of one shape along a new axis.
Value stack(Builder& b, Values parts, std::int64_t axis);

/// `x` with the positions along an axis in the opposite order.
Value reversed(const Value& x, std::int64_t axis);

}  // namespace hekla
