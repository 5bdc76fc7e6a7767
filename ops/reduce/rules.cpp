#include "ops/rules.hpp"

#include <limits>

#include "ops/builtin.hpp"
#include "ops/reduce/reduce.hpp"

namespace hekla {
namespace {

using Formula = std::function<Value(Builder&, const Value&, const Shape&)>;

Value without_axes(Builder& b, const Value& x, const Shape& axes) {
  Sizes shape = x.shape;
  for (const std::int64_t axis : axes) shape[x.axis(axis)] = -1;
  shape.erase(std::ranges::remove(shape, Size(-1)).begin(), shape.end());
  return b.reshape(x, shape);
}

auto reduction(Formula formula) {
  return [formula = std::move(formula)](Builder& b, const Call& call) {
    const Value& x = call.input(0);
    Shape axes = integers_from(b, call, 1, "axes").value_or(Shape{});
    if (axes.empty() && !call.flag("noop_with_empty_axes")) axes = axes_between(0, x.rank());
    const Value y = formula(b, x, axes);
    return call.flag("keepdims", true) ? y : without_axes(b, y, axes);
  };
}

Formula plain(Reduction kind) {
  return [kind](Builder& b, const Value& x, const Shape& axes) { return reduce(b, kind, x, axes); };
}

/// Integers go through doubles.
Formula on_floats(Formula formula) {
  return [formula = std::move(formula)](Builder& b, const Value& x, const Shape& axes) {
    return b.cast(formula(b, is_float(x.type) ? x : b.cast(x, DataType::float64), axes), x.type);
  };
}

Value sum_of_squares(Builder& b, const Value& x, const Shape& axes) {
  return reduce(b, Reduction::sum, b.mul(x, x), axes);
}

Value l1(Builder& b, const Value& x, const Shape& axes) { return reduce(b, Reduction::sum, b.abs(x), axes); }
Value l2(Builder& b, const Value& x, const Shape& axes) { return b.sqrt(sum_of_squares(b, x, axes)); }
Value log_sum(Builder& b, const Value& x, const Shape& axes) { return b.log(reduce(b, Reduction::sum, x, axes)); }

Value log_sum_exp(Builder& b, const Value& x, const Shape& axes) {
  const Value greatest = reduce(b, Reduction::maximum, x, axes);
  const Value shift = b.select(b.less(b.abs(greatest), std::numeric_limits<double>::infinity()), greatest, 0.0);
  return b.add(log_sum(b, b.exp(b.sub(x, shift)), axes), shift);
}

auto position(Reduction extreme) {
  return [extreme](Builder& b, const Call& call) {
    const std::int64_t axis = call.integer("axis", 0);
    const Value y = position_of(b, extreme, call.input(0), axis, call.flag("select_last_index"));
    return call.flag("keepdims", true) ? y : without_axes(b, y, {axis});
  };
}

auto global_pool(Reduction kind) {
  return [kind](Builder& b, const Call& call) {
    return reduce(b, kind, call.input(0), axes_between(2, call.input(0).rank()));
  };
}

}  // namespace

void add_reduce_rules(Rules& rules) {
  rules.add("ArgMax", position(Reduction::maximum));
  rules.add("ArgMin", position(Reduction::minimum));
  rules.add("GlobalAveragePool", global_pool(Reduction::mean), 1);
  rules.add("GlobalMaxPool", global_pool(Reduction::maximum), 1);
  rules.add("ReduceL1", reduction(l1));
  rules.add("ReduceL2", reduction(on_floats(l2)));
  rules.add("ReduceLogSum", reduction(on_floats(log_sum)));
  rules.add("ReduceLogSumExp", reduction(on_floats(log_sum_exp)));
  rules.add("ReduceMax", reduction(plain(Reduction::maximum)));
  rules.add("ReduceMean", reduction(plain(Reduction::mean)));
  rules.add("ReduceMin", reduction(plain(Reduction::minimum)));
  rules.add("ReduceProd", reduction(plain(Reduction::product)));
  rules.add("ReduceSum", reduction(plain(Reduction::sum)));
  rules.add("ReduceSumSquare", reduction(sum_of_squares));
}

}  // namespace hekla
