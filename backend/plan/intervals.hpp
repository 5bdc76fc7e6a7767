#pragma once

#include <algorithm>

#include "backend/execution/primitive.hpp"

// Finding the part of an operation that makes some of a tensor. With channels last, some rows of an image are an
// interval of its memory, so this needs to know no more of a primitive than its split axes.
namespace hekla {

/// Positions in a tensor's memory.
struct Interval {
  std::int64_t first = 0;
  std::int64_t end = 0;

  [[nodiscard]] std::int64_t size() const { return end - first; }
  /// Grows to hold `other` too.
  void add(const Interval& other) {
    if (other.size() == 0) return;
    *this = size() == 0 ? other : Interval{std::min(first, other.first), std::max(end, other.end)};
  }
};

/// From a view's first element in memory to its last.
Interval interval_of(const Value& x);

/// Parts of an operation with one output that write all that it would write within `wanted`, and as little else as its
/// split axes allow. That is one part, unless it writes nothing there, or `wanted` runs from one image into the next.
std::vector<Operation> parts_that_write(const Operation& operation, const Interval& wanted);

/// From the first element that any of them writes to the last.
Interval written_by(std::span<const Operation> parts);

}  // namespace hekla
