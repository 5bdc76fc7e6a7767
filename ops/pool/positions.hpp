#pragma once

#include "ops/builder.hpp"
#include "ops/window.hpp"

namespace hekla {

/// Where in all of `x` each window first has its maximum, or -1 if it sees only padding. `maxima` must not be rounded.
/// With `column_major`, the pixels within a channel are numbered with the first dimension fastest.
Value positions_of_maxima(Builder& b, const Value& x, const Value& maxima, const Window& window, bool column_major);

}  // namespace hekla
