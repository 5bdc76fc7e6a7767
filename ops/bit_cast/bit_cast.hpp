#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// The bits of each element, as another type of that width.
Value bit_cast(Builder& b, const Value& x, DataType type);

}  // namespace hekla
