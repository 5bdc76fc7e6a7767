// The operators that pick positions. Negative ones count from the live end, and live ones are checked against it.

#include <algorithm>

#include "backend/base/arithmetic.hpp"
#include "ops/gather/gather.hpp"
#include "ops/growth/tracker.hpp"

namespace hekla::growth {
namespace {

/// Indices into axes of the given sizes, counted from the front. Those out of range stay so with a position more.
Value from_the_front(Tracker& tracker, const Value& indices, const Lines& sizes, const Shape& shape) {
  Builder& b = tracker.b;
  const Tracked known = tracker.constant(sizes, shape);
  const Value size = b.cast(tracker.current(known).value, indices.type);
  const Value index = b.select(b.less(indices, 0.0), b.add(indices, size), indices);
  return b.select(b.both(b.less_equal(0.0, index), b.less(index, size)), index,
                  b.add(b.cast(known.value, indices.type), 1.0));
}

Value filled_where_dead(Tracker& tracker, Tracked x, const Operand& filler) {
  for (std::int64_t axis = 0; axis < x.value.rank(); ++axis) x.value = tracker.filled_where_dead(x, axis, filler);
  return x.value;
}

Results gather_handler(const Step& step) {
  const Tracked table = step.data(0);
  Tracked indices = step.data(1);
  const std::int64_t axis = table.value.axis(step.call.integer("axis", 0));
  if (table.slopes[axis] != 0) indices.value = from_the_front(step.tracker, indices.value, {table.size(axis)}, {});
  Slopes slopes = table.slopes;
  slopes.insert(slopes.erase(slopes.begin() + axis), indices.slopes.begin(), indices.slopes.end());
  const Value y = step.lower({{0, table.value}, {1, filled_where_dead(step.tracker, indices, 0.0)}})[0];
  return {{.value = y, .slopes = slopes}};
}

/// Makes `tuples` count from the front, and returns the shape of what they pick.
Lines resolve_tuples(const Step& step, const Tracked& data, Tracked& tuples) {
  const auto [axes, slope] = tuples.size(-1);
  if (slope != 0 || axes < 1 || axes > data.value.rank() || step.call.integer("batch_dims", 0) != 0) {
    fail("these tuples cannot be followed");
  }
  const Lines sizes = data.shape();
  tuples.value = from_the_front(step.tracker, tuples.value, {sizes.begin(), sizes.begin() + axes}, {axes});
  Lines picked = tuples.shape();
  picked.pop_back();
  picked.insert(picked.end(), sizes.begin() + axes, sizes.end());
  return picked;
}

Results gather_nd(const Step& step) {
  const Tracked data = step.data(0);
  Tracked tuples = step.data(1);
  const Lines picked = resolve_tuples(step, data, tuples);
  const Value y = step.lower({{0, data.value}, {1, filled_where_dead(step.tracker, tuples, 0.0)}})[0];
  return {{.value = y, .slopes = slopes_of(picked)}};
}

/// Dead updates go to a row that is added for them.
Results scatter_nd(const Step& step) {
  Builder& b = step.b;
  const Tracked data = step.data(0);
  Tracked tuples = step.data(1);
  const Tracked updates = step.data(2);
  if (resolve_tuples(step, data, tuples) != updates.shape()) fail("the updates do not fit at every length");
  const std::int64_t rows = data.value.size(0);
  Shape spare(tuples.value.size(-1));
  spare[0] = rows;
  const Value places = filled_where_dead(step.tracker, tuples, b.constant(spare, tuples.value.type));
  const Value longer = b.concat(Values{data.value, slice(data.value, 0, 0, 1)}, 0);
  return {{.value = slice(step.lower({{0, longer}, {1, places}, {2, updates.value}})[0], 0, 0, rows),
           .slopes = data.slopes}};
}

/// A bound of a forward slice, counted from the front and within the axis.
Line bound_within(Tracker& tracker, Line bound, const Line& size) {
  if (!tracker.is_not_negative(bound)) {
    bound = bound + size;
    return tracker.is_not_negative(bound) ? bound : Line{};
  }
  return tracker.is_not_negative(size - bound) ? bound : size;
}

Results slice_handler(const Step& step) {
  Tracker& tracker = step.tracker;
  Builder& b = step.b;
  const auto bounds = [&](std::size_t index, std::string_view name) {
    return tracker.lines(step.has(index) ? step.input(index) : fixed(b.constant(step.call.require<Shape>(name))));
  };
  const Lines starts = bounds(1, "starts");
  const Lines ends = bounds(2, "ends");
  const Shape axes = step.integers(3, "axes").value_or(axes_between(0, std::ssize(starts)));
  const Shape steps = step.integers(4, "steps").value_or(Shape(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size()) {
    fail("starts, ends, axes and steps differ in length");
  }
  Tracked y = step.data(0);
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const std::int64_t axis = y.value.axis(axes[index]);
    const Line start = bound_within(tracker, starts[index], y.size(axis));
    Line count = bound_within(tracker, ends[index], y.size(axis)) - start;
    if (!tracker.is_not_negative(count)) count = {};
    if (steps[index] < 1 || (steps[index] > 1 && count.slope != 0)) fail("this step cannot be followed");
    const std::int64_t stride = std::min(steps[index], std::max<std::int64_t>(count.value, 1));
    count.value = divide_up(count.value, stride);
    y.clean = y.clean && start.slope == 0 && count.slope == y.slopes[axis] &&
              (count.slope == 0 || start + count == y.size(axis));
    if (start.slope == 0) {
      y.value = slice(y.value, axis, start.value, count.value, stride);
    } else {
      const Value places = b.add(b.mul(b.iota(count.value, DataType::int32), static_cast<double>(stride)),
                                 tracker.current(start, DataType::int32));
      y.value = gather(b, y.value, b.min(places, static_cast<double>(y.value.size(axis) - 1)), axis);
    }
    y.slopes[axis] = count.slope;
  }
  return {y};
}

}  // namespace

void add_indexing_handlers(Handlers& handlers) {
  handlers.insert(
      {{"Gather", gather_handler}, {"GatherND", gather_nd}, {"ScatterND", scatter_nd}, {"Slice", slice_handler}});
}

}  // namespace hekla::growth
