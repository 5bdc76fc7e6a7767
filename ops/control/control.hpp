#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// A loop's trips are lowered one after another, so their number is limited.
constexpr std::int64_t most_trips = 100'000;

/// Throws if `trips` is past the limit.
void check_trips(std::int64_t trips);

}  // namespace hekla
