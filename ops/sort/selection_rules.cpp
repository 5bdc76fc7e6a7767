#include "ops/builtin.hpp"
#include "ops/gather/gather.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/rules.hpp"
#include "ops/sort/sort.hpp"
#include "ops/sort/suppression.hpp"

namespace hekla {
namespace {

/// The row-major positions of the elements that are not zero, as int32. Only their number comes back to the host.
Value nonzero_positions(Builder& b, const Value& x) {
  const Value marks = b.cast(b.cast(b.reshape(x, {x.count()}), DataType::boolean), DataType::int32);
  const std::int64_t count = b.integer(reduce(b, Reduction::sum, marks, {0}));
  if (count == 0) return b.filled({0}, 0, DataType::int32);
  return sorted_positions(b, marks, 0, count, Direction::descending);
}

Value non_zero(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Value positions = nonzero_positions(b, x);
  if (x.rank() == 0 || positions.count() == 0) return b.filled({x.rank(), positions.count()}, 0, DataType::int64);
  Values coordinates;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const Value outer = b.div(positions, static_cast<double>(x.count(axis + 1, x.rank())));
    coordinates.push_back(b.cast(b.apply(Function::rem, {outer, static_cast<double>(x.shape[axis])}), DataType::int64));
  }
  return b.stack(coordinates, 0);
}

Value compress(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const std::optional<std::int64_t> axis = call.find<std::int64_t>("axis");
  return gather(b, axis ? x : b.reshape(x, {x.count()}), nonzero_positions(b, call.input(1)), axis.value_or(0));
}

/// Boxes as their low corner and then their high one.
Value ordered_corners(Builder& b, const Value& boxes, bool centred) {
  const Value first = slice(boxes, -1, 0, 2);
  const Value second = slice(boxes, -1, 2, 2);
  if (!centred) return b.concat(std::array{b.min(first, second), b.max(first, second)}, -1);
  const Value half = b.mul(second, 0.5);
  return b.concat(std::array{b.sub(first, half), b.add(first, half)}, -1);
}

Value non_max_suppression(Builder& b, const Call& call) {
  const Value& boxes = call.input(0);
  const Value& scores = call.input(1);
  require_float(boxes);
  if (scores.rank() != 3 || boxes.shape != Shape{scores.size(0), scores.size(2), 4}) {
    fail("boxes of shape {} do not fit scores of shape {}", to_string(boxes.shape), to_string(scores.shape));
  }
  const std::optional<Value> most = call.optional_input(2);
  if (!most || scores.count() == 0) return b.filled({0, 3}, 0, DataType::int64);
  const std::int64_t classes = scores.size(1);
  const std::int64_t count = scores.size(2);

  const Value order = sorted_positions(b, scores, 2, count, Direction::descending);
  const std::optional<Value> least = call.optional_input(4);
  const Value candidates =
      least ? b.select(b.less(b.reshape(*least, {}), gather_elements(b, scores, order, 2)), order, -1.0) : order;
  const std::optional<Value> overlap = call.optional_input(3);
  const Value kept = suppress(b, ordered_corners(b, boxes, call.flag("center_point_box")), candidates,
                              overlap ? b.real(*overlap) : 0, b.integer(*most));

  const Value places = nonzero_positions(b, kept);
  const Value row = b.div(places, static_cast<double>(count));
  const Values columns{b.div(row, static_cast<double>(classes)),
                       b.apply(Function::rem, {row, static_cast<double>(classes)}),
                       gather(b, b.reshape(order, {order.count()}), places, 0)};
  return b.cast(b.stack(columns, 1), DataType::int64);
}

}  // namespace

void add_selection_rules(Rules& rules) {
  rules.add("Compress", compress);
  rules.add("NonMaxSuppression", non_max_suppression);
  rules.add("NonZero", non_zero);
}

}  // namespace hekla
