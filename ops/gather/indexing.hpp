#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// Each element's own position along an axis of `x`, as int32, shaped to broadcast with `x`.
Value positions_along(Builder& b, const Value& x, std::int64_t axis);

/// Indices into an axis of `size`, as int32 and counted from the front. One that is out of range fails the run.
Value checked_indices(Builder& b, const Value& indices, Size size);

/// The same for tuples, which lie along the last axis: each becomes a row-major position among `sizes`.
Value flat_indices(Builder& b, const Value& tuples, std::span<const Size> sizes);

/// Puts negative indices out of the range of an axis of `size`, for operators that do not count from the end.
Value forbid_negative(Builder& b, const Value& indices, Size size);

}  // namespace hekla
