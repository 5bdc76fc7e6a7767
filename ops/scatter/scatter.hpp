#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// `data` with each element of `updates` put at its own place along an axis, as ONNX's ScatterElements does.
///
/// `places` come from `checked_indices`, and broadcast to `updates` along the other axes. Where several name one
/// element, the last counts. With a `reduction` (`add`, `mul`, `min` or `max`) all do, in the same order in every run.
Value scatter(Builder& b, const Value& data, const Value& places, const Value& updates, std::int64_t axis,
              std::optional<Function> reduction = {});

}  // namespace hekla
