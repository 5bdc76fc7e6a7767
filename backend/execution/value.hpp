#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "backend/execution/size.hpp"

namespace hekla {

using TensorId = std::uint32_t;

/// A strided view of one of a program's tensors, which are flat runs of elements. Transposing, slicing, broadcasting
/// and most reshaping only make another view. Two values with equally many elements correspond in row-major order,
/// whatever their shapes.
struct Value {
  TensorId tensor = 0;
  DataType type = DataType::float32;
  Sizes shape;
  Sizes strides;
  Size offset;
  /// Set if this is no view but one of ONNX's sequences, which exist only while lowering.
  std::shared_ptr<const std::vector<Value>> items;

  [[nodiscard]] std::int64_t rank() const { return std::ssize(shape); }
  [[nodiscard]] Size count() const { return element_count(shape); }
  /// An axis counted from the front, given one that may count from the back. Throws if there is none.
  [[nodiscard]] std::int64_t axis(std::int64_t index) const;
  [[nodiscard]] Size size(std::int64_t index) const { return shape[axis(index)]; }
  /// The elements in the axes from `first` up to `last`.
  [[nodiscard]] Size count(std::int64_t first, std::int64_t last) const;

  bool operator==(const Value&) const = default;
};

/// `index` counted from the front of `rank` axes. Throws if it is outside them.
std::int64_t normal_axis(std::int64_t index, std::int64_t rank);

/// The whole of a tensor, in row-major order.
Value dense_view(TensorId tensor, DataType type, const Sizes& shape);

/// Axis `i` of the result is axis `order[i]` of `x`.
Value permute(const Value& x, const Shape& order);
/// Undoes `permute` with the same order.
Value unpermute(const Value& x, const Shape& order);
Value move_axis(const Value& x, std::int64_t from, std::int64_t to);
Value slice(const Value& x, std::int64_t axis, Size start, Size count, std::int64_t step = 1);
/// Adds an axis of size 1, which is `axis` of the result.
Value unsqueeze(const Value& x, std::int64_t axis);
/// Keeps one position of an axis, and drops the axis.
Value pick(const Value& x, std::int64_t axis, Size position);
/// `x` with the positions along an axis in the opposite order.
Value reversed(const Value& x, std::int64_t axis);
/// Adds axes of size 1 to `table`, so that it broadcasts with its last axis on `axis` of `x`.
Value ending_at(const Value& table, const Value& x, std::int64_t axis);
/// Likewise for a list, which must have one element for each position of that axis.
Value along_axis(const Value& list, const Value& x, std::int64_t axis);
Value broadcast(const Value& x, const Sizes& shape);
/// Shrinks to size 1 every axis that only repeats.
Value unbroadcast(const Value& x);
/// Nothing if strides cannot express the new shape.
std::optional<Value> reshape_view(const Value& x, const Sizes& shape);

/// The shape that both broadcast to. Throws if there is none.
Sizes broadcast_shape(const Sizes& a, const Sizes& b);

/// The axes from the outermost in memory to the innermost. Those without an extent in memory keep their place.
Shape memory_order(const Value& x);

/// Elements that lie evenly spaced.
struct Run {
  Size size = 1;
  Size stride;
  bool operator==(const Run& other) const {
    return always_equal(size, other.size) && always_equal(stride, other.stride);
  }
};

using Runs = SmallVector<Run, 3>;

/// The fewest nested runs that visit a value's elements in order, the outermost first.
Runs runs_of(const Value& x);

/// The same runs, shared out among axes of the given sizes. Nothing if some run straddles two of them unevenly.
std::optional<std::vector<Runs>> runs_by_axis(const Value& x, const Sizes& sizes);

/// Whether the view is the same for all inputs that the plan serves.
bool is_fixed(const Value& x);

/// The elements of a view, less those that it only repeats.
Size distinct_count(const Value& x);
/// The positions in memory of the first and the last of a view's elements, of which it must have some.
std::pair<std::int64_t, std::int64_t> reach_of(const Value& x);
// These two are false unless they hold for all inputs that the plan serves, and so guard no coincidence.
/// Whether the elements follow each other in memory.
bool is_contiguous(const Value& x);

/// Whether both visit the same elements in the same order.
bool same_elements(const Value& a, const Value& b);

}  // namespace hekla
