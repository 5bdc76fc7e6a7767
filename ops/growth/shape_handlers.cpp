// The operators that make or change shapes.

#include <algorithm>

#include "ops/gather/gather.hpp"
#include "ops/growth/tracker.hpp"

namespace hekla::growth {
namespace {

/// The number of elements, of which at most one axis may grow.
Line count_of(std::span<const Line> shape) {
  Line count = one;
  for (const Line& size : shape) {
    if (count.slope != 0 && size.slope != 0) fail("a count is not linear in the length");
    count = {element_count(Shape{count.value, size.value}), count.slope * size.value + count.value * size.slope};
  }
  return count;
}

/// The growing axes, and the number of elements before, between and after them.
Lines skeleton_of(const Lines& shape) {
  Lines parts{one};
  for (const Line& size : shape) {
    if (size.slope == 0) {
      parts.back().value *= size.value;
    } else {
      parts.insert(parts.end(), {size, one});
    }
  }
  return parts;
}

/// Where the growing axis is merged with outer ones or split from them, live elements move between rows.
Value regrouped(Tracker& tracker, const Tracked& x, const Lines& from, const Lines& to) {
  Builder& b = tracker.b;
  const auto row_of = [](const Lines& parts) { return count_of(std::span(parts).subspan(1)); };
  const Line source = row_of(from);
  const Line target = row_of(to);
  tracker.require_not_negative(source - one);
  const Value rows = unsqueeze(b.iota(to[0].value, DataType::int32), 1);
  const Value place =
      b.add(b.mul(rows, tracker.current(target, DataType::int32)), b.iota(target.value, DataType::int32));
  const Value width = tracker.current(source, DataType::int32);
  const Value stored =
      b.add(b.mul(b.div(place, width), static_cast<double>(source.value)), b.apply(Function::rem, {place, width}));
  return gather(b, b.reshape(x.value, {x.value.count()}), b.min(stored, static_cast<double>(x.value.count() - 1)), 0);
}

Results reshaped(Tracker& tracker, const Tracked& x, const Lines& shape) {
  const Lines from = skeleton_of(x.shape());
  const Lines to = skeleton_of(shape);
  Tracked y{.value = x.value, .slopes = slopes_of(shape), .clean = x.clean};
  if (from != to) {
    if (count_of(from) != count_of(to) || x.value.count() == 0) fail("the counts differ at some length");
    if (from[0] != to[0]) y = {.value = regrouped(tracker, x, from, to), .slopes = y.slopes};
  }
  y.value = tracker.b.reshape(y.value, values_of(shape));
  return {y};
}

Results reshape(const Step& step) {
  const Tracked x = step.data(0);
  Lines shape = step.tracker.lines(step.input(1));
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const bool copies = !step.call.flag("allowzero");
    if (shape[axis].slope != 0) step.tracker.require_not_negative(copies ? shape[axis] - one : shape[axis]);
    if (shape[axis] == Line{} && copies) shape[axis] = x.size(axis);
  }
  if (const auto open = std::ranges::find(shape, Line{.value = -1}); open != shape.end()) {
    *open = one;
    const std::int64_t others = element_count(values_of(shape));
    if (others == 0) fail("an open axis has no size");
    open->value = x.value.count() / others;
    // This only proposes a slope. `reshaped` checks the counts.
    if (skeleton_of(shape).size() == 1) open->slope = count_of(x.shape()).slope / others;
  }
  return reshaped(step.tracker, x, shape);
}

Results flatten(const Step& step) {
  const Tracked x = step.data(0);
  const std::int64_t given = step.call.integer("axis", 1);
  const std::int64_t axis = given == x.value.rank() ? given : x.value.axis(given);
  const Lines shape = x.shape();
  return reshaped(step.tracker, x, {count_of(std::span(shape).first(axis)), count_of(std::span(shape).subspan(axis))});
}

/// Axes of size 1 come or go, and a growing axis never has that size at the greatest length.
Results with_other_ones(const Step& step) {
  Tracked y = step.data(0);
  Lines kept = y.shape();
  std::erase(kept, one);
  if (step.integers(1, "axes").value_or(Shape{}).empty()) {
    // Every axis of size 1 is squeezed.
    for (const Line& size : kept) {
      if (size.slope != 0) step.tracker.require_not_negative(size - Line{.value = 2});
    }
  }
  y.value = step.lower({{0, y.value}})[0];
  y.slopes.clear();
  auto next = kept.begin();
  for (const std::int64_t size : y.value.shape) y.slopes.push_back(size == 1 ? 0 : next++->slope);
  return {y};
}

Results transpose(const Step& step) {
  Tracked y = step.data(0);
  Shape order = axes_between(0, y.value.rank());
  std::ranges::reverse(order);
  order = step.call.integers("perm", order);
  const Tracked x = y;
  y.value = permute(x.value, order);
  std::ranges::transform(order, y.slopes.begin(), [&](std::int64_t axis) { return x.size(axis).slope; });
  return {y};
}

Results expand(const Step& step) {
  const Tracked x = step.data(0);
  const Lines shape = broadcast_lines(x.shape(), step.tracker.lines(step.input(1)));
  const bool clean = x.clean && skeleton_of(shape).size() == 3;
  return {{.value = broadcast(x.value, values_of(shape)), .slopes = slopes_of(shape), .clean = clean}};
}

Results constant_of_shape(const Step& step) {
  const Slopes slopes = slopes_of(step.tracker.lines(step.input(0)));
  return {{.value = step.lower({{0, step.input(0).value}})[0], .slopes = slopes}};
}

Results shape_of(const Step& step) {
  const Tracked& x = step.input(0);
  // The rule picks sizes from a shape, and so picks slopes from a shape that is made of them.
  const Value slopes = step.lower({{0, step.b.filled(x.slopes, 0, x.value.type)}})[0];
  return {step.tracker.drifting(step.lower({{0, x.value}})[0], slopes)};
}

Results size_of_tensor(const Step& step) { return {step.tracker.constant({count_of(step.input(0).shape())}, {})}; }

Results range(const Step& step) {
  Builder& b = step.b;
  const auto number = [&](std::size_t index) {
    if (step.input(index).value.count() != 1) fail("one number is expected");
    return step.tracker.lines(step.input(index))[0];
  };
  const Line start = number(0);
  const Line count = number(1) - start;
  if (number(2) != one) fail("a range that depends on the length must have a step of 1");
  step.tracker.require_not_negative(count);
  const Value y = step.lower({{0, step.input(0).value}, {1, step.input(1).value}})[0];
  const Tracked shifted = step.tracker.drifting(y, b.filled({}, static_cast<double>(start.slope), y.type));
  if (count.slope == 0) return {shifted};
  return {{.value = step.tracker.current(shifted).value, .slopes = {count.slope}}};
}

Results concat(const Step& step) {
  const auto axis = step.call.require<std::int64_t>("axis");
  Tracked y = step.data(0);
  for (std::size_t index = 1; index < step.inputs.size(); ++index) y = step.tracker.concat(y, step.data(index), axis);
  return {y};
}

Results split(const Step& step) {
  const Tracked x = step.data(0);
  if (x.size(step.call.integer("axis", 0)).slope != 0) fail("a growing axis cannot be split");
  Results parts;
  for (const Value& y : step.lower({{0, x.value}})) parts.push_back({.value = y, .slopes = x.slopes, .clean = x.clean});
  return parts;
}

}  // namespace

void add_shape_handlers(Handlers& handlers) {
  handlers.insert({{"Concat", concat},
                   {"ConstantOfShape", constant_of_shape},
                   {"Expand", expand},
                   {"Flatten", flatten},
                   {"Identity", [](const Step& step) { return Results{step.input(0)}; }},
                   {"Range", range},
                   {"Reshape", reshape},
                   {"Shape", shape_of},
                   {"Size", size_of_tensor},
                   {"Split", split},
                   {"Squeeze", with_other_ones},
                   {"Transpose", transpose},
                   {"Unsqueeze", with_other_ones}});
}

}  // namespace hekla::growth
