#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// Greedy non-maximum suppression, which no composition can do: each choice depends on all the earlier ones.
///
/// `boxes` are [image, box, 4], each as its low corner and then its high one. `candidates` are [image, class, box]:
/// int32 positions of boxes, the best first, or -1 for none. Going through a row of them, it keeps each that overlaps
/// no kept one by more than `threshold` of their union, up to `most`. The result says which were kept.
Value suppress(Builder& b, const Value& boxes, const Value& candidates, double threshold, std::int64_t most);

}  // namespace hekla
