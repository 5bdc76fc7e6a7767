#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// Combines each element with all before it along an axis, by `add`, `mul`, `min` or `max`.
///
/// With `segments`, which broadcast to `x` and are sorted along the axis, it starts afresh wherever they change.
Value scan(Builder& b, Function function, const Value& x, std::int64_t axis, const std::optional<Value>& segments = {});

}  // namespace hekla
