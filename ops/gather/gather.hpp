#pragma once

#include "ops/builder.hpp"

namespace hekla {

// Negative indices count from the end. One that is out of range fails the run, and touches no other memory.

/// Replaces an axis of `table` with the axes of `indices`, as ONNX's Gather does.
Value gather(Builder& b, const Value& table, const Value& indices, std::int64_t axis);

/// Gives each element its own index along an axis, as ONNX's GatherElements does.
Value gather_elements(Builder& b, const Value& table, const Value& indices, std::int64_t axis);

}  // namespace hekla
