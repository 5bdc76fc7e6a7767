#include "ops/rules.hpp"

#include <algorithm>
#include <cmath>

#include "backend/execution/host_tensor.hpp"
#include "backend/graph/graph_limits.hpp"
#include "ops/builtin.hpp"
#include "ops/raster/raster.hpp"

namespace hekla {
namespace {

Value constant(Builder& b, const Call& call) {
  if (const auto tensor = call.find<Tensor>("value")) return b.program().add_constant(*tensor, true);
  if (const auto number = call.find<float>("value_float")) return b.filled({}, *number, DataType::float32);
  if (const auto number = call.find<std::int64_t>("value_int")) return pick(b.constant(Shape{*number}), 0, 0);
  if (const auto list = call.find<Shape>("value_ints")) return b.constant(*list);
  const auto list = call.require<std::vector<float>>("value_floats");
  return b.constant(Tensor::of(DataType::float32, {std::ssize(list)}, list));
}

Value constant_of_shape(Builder& b, const Call& call) {
  const Sizes shape = b.sizes(call.input(0));
  const std::optional<Tensor> value = call.find<Tensor>("value");
  return value ? broadcast(b.reshape(b.constant(*value), {}), shape) : b.filled(shape, 0, DataType::float32);
}

/// In unsigned arithmetic, which holds the distance between any two integers.
double steps_between(std::int64_t start, std::int64_t limit, std::int64_t step) {
  if (step > 0 ? limit <= start : limit >= start) return 0;
  const auto distance = [](std::int64_t a, std::int64_t b) {
    return static_cast<std::uint64_t>(std::max(a, b)) - static_cast<std::uint64_t>(std::min(a, b));
  };
  const std::uint64_t later_steps = (distance(start, limit) - 1) / distance(0, step);
  return static_cast<double>(later_steps) + 1;
}

/// A rising range whose ends depend on open sizes. Nothing for any other.
std::optional<Value> open_range(Builder& b, const Call& call) {
  const auto is_open = [&](const Value& x) { return !b.program().slot(x.tensor).sizes.empty(); };
  const Value& start = call.input(0);
  const Value& limit = call.input(1);
  if ((!is_open(start) && !is_open(limit)) || start.count() != 1 || limit.count() != 1) return std::nullopt;
  const std::int64_t step = b.integer(call.input(2));
  if (step < 1 || step > max_elements) return std::nullopt;
  const Size first = b.sizes(start)[0];
  const Value steps = b.iota(divide_up(std::max<Size>(b.sizes(limit)[0] - first, 0), step), start.type);
  const Value distances = step == 1 ? steps : b.mul(steps, static_cast<double>(step));
  return always_equal(first, 0) ? distances : b.add(distances, b.number(first, start.type));
}

Value range(Builder& b, const Call& call) {
  if (std::optional<Value> open = open_range(b, call)) return *std::move(open);
  const DataType type = call.input(0).type;
  const double start = b.real(call.input(0));
  const double step = b.real(call.input(2));
  if (step == 0) fail("the range has no end");
  const auto integer = [&](std::size_t index) { return b.integer(call.input(index)); };
  const double steps = is_float(type) ? std::ceil((b.real(call.input(1)) - start) / step)
                                      : steps_between(integer(0), integer(1), integer(2));
  if (std::isnan(steps)) fail("the range has no end");
  if (steps > max_elements) fail("the range has more than {} elements", max_elements);
  const auto count = static_cast<std::int64_t>(std::max(steps, 0.0));
  const Integers positions = Integers::LinSpaced(count, 0, count - 1);
  if (is_float(type)) return b.constant(make_tensor(type, {count}, Reals(start + step * positions.cast<double>())));
  // A product may wrap on the way to a sum that does not.
  const auto bits = [&](std::size_t index) { return static_cast<std::uint64_t>(integer(index)); };
  const Integers elements = (bits(0) + bits(2) * positions.cast<std::uint64_t>()).cast<std::int64_t>();
  return b.constant(make_tensor(type, {count}, elements));
}

Value shape_of(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const auto bound = [&](std::int64_t axis) {
    return std::clamp<std::int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  const std::int64_t start = bound(call.integer("start", 0));
  const std::int64_t end = std::max(start, bound(call.integer("end", x.rank())));
  return b.size_list(Sizes(x.shape.begin() + start, x.shape.begin() + end));
}

/// Images with channels last, where only the axes of their channels change, as in a channel shuffle. The result keeps
/// that layout. Nothing for any other reshaping, or for one that needs no copy.
std::optional<Value> reshape_channels(Builder& b, const Value& x, const Sizes& shape) {
  constexpr std::int64_t spatial = 2;
  const std::int64_t rank = std::ssize(shape);
  if (std::min(x.rank(), rank) < 2 + spatial || !always_equal(x.shape[0], shape[0]) ||
      !always_equal(Sizes(x.shape.end() - spatial, x.shape.end()), Sizes(shape.end() - spatial, shape.end())))
    return std::nullopt;
  const std::int64_t innermost = memory_order(x).back();
  if (innermost == 0 || innermost >= x.rank() - spatial || reshape_view(x, shape)) return std::nullopt;
  const auto channels_last = [](const Value& images) { return move_axis(move_axis(images, -1, 1), -1, 1); };
  const Value y = b.reshape(channels_last(x), channels_last(dense_view(0, x.type, shape)).shape);
  return move_axis(move_axis(y, 1, -1), 1, -1);
}

Value reshape(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  Sizes shape = call.version() < 5 ? Sizes(call.require<Shape>("shape")) : b.sizes(call.input(1));
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0 && !call.flag("allowzero")) shape[axis] = x.size(axis);
  }
  if (const auto open = std::ranges::find(shape, Size(-1)); open != shape.end()) {
    *open = 1;
    const Size others = element_count(shape);
    *open = others == 0 || x.count() % others != 0 ? Size(-1) : x.count() / others;
    if (*open < 0) fail("cannot reshape {} to {}", to_string(x.shape), to_string(shape));
  }
  // Going back to the shape from before a copy needs no copy at all.
  if (const auto before = before_reshaping(b.program(), x); before && always_equal(before->shape, shape))
    return *before;
  if (std::optional<Value> images = reshape_channels(b, x, shape)) return *std::move(images);
  return b.reshape(x, shape);
}

Value flatten(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const std::int64_t given = call.integer("axis", 1);
  const std::int64_t axis = given == x.rank() ? given : x.axis(given);
  return b.reshape(x, {x.count(0, axis), x.count(axis, x.rank())});
}

Value squeeze(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Shape axes = integers_from(b, call, 1, "axes").value_or(Shape{});
  Sizes shape = x.shape;
  for (const std::int64_t axis : axes) {
    if (x.size(axis) != 1) fail("axis {} of {} cannot be squeezed", axis, to_string(x.shape));
    shape[x.axis(axis)] = -1;
  }
  shape.erase(std::ranges::remove(shape, Size(axes.empty() ? 1 : -1)).begin(), shape.end());
  return b.reshape(x, shape);
}

Value unsqueeze_rule(Builder& b, const Call& call) {
  Value y = call.input(0);
  Shape axes = integers_from(b, call, 1, "axes").value_or(Shape{});
  check_rank(y.shape.size() + axes.size());
  for (std::int64_t& axis : axes) axis = normal_axis(axis, y.rank() + std::ssize(axes));
  std::ranges::sort(axes);
  for (const std::int64_t axis : axes) y = unsqueeze(y, axis);
  return y;
}

}  // namespace

void add_shape_rules(Rules& rules) {
  rules.add("Constant", constant);
  rules.add("ConstantOfShape", constant_of_shape);
  rules.add("Flatten", flatten);
  rules.add("Identity", [](Builder& /*b*/, const Call& call) { return call.any_input(0); });
  rules.add("Range", range);
  rules.add("Reshape", reshape);
  rules.add("Shape", shape_of);
  rules.add("Size", [](Builder& b, const Call& call) { return b.number(call.input(0).count(), DataType::int64); });
  rules.add("Squeeze", squeeze);
  rules.add("Unsqueeze", unsqueeze_rule);
}

}  // namespace hekla
