#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// Greedy non-maximum suppression, which no composition can do: each choice depends on all the earlier ones.
///
/// `boxes` are [row, box, 4], the best first, each as its low corner and then its high one. Going through the
/// `eligible` ones [row, box], it keeps each that overlaps no kept one by more than `threshold` of their union, up
/// to `most` in a row. The result says which were kept.
Value suppress(Builder& b, const Value& boxes, const Value& eligible, double threshold, std::int64_t most);

}  // namespace hekla
