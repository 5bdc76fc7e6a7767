// The operators that compute. Where one sums along a growing axis, the dead part is first made to add nothing.

#include <algorithm>
#include <limits>

#include "ops/attention/heads.hpp"
#include "ops/growth/tracker.hpp"

namespace hekla::growth {
namespace {

constexpr double hidden = -std::numeric_limits<double>::infinity();

/// The operators of which each element depends only on its place and on the inputs' elements there.
constexpr std::array elementwise_operators{
    "Abs",   "Add",   "And",   "BitwiseAnd",  "BitwiseNot", "BitwiseOr", "BitwiseXor", "Ceil",    "Clip",
    "Cos",   "Div",   "Equal", "Erf",         "Exp",        "Floor",     "Gelu",       "Greater", "GreaterOrEqual",
    "IsInf", "IsNaN", "Less",  "LessOrEqual", "Log",        "Max",       "Min",        "Mod",     "Mul",
    "Neg",   "Not",   "Or",    "Pow",         "Reciprocal", "Relu",      "Round",      "Sigmoid", "Sign",
    "Sin",   "Sqrt",  "Sub",   "Sum",         "Tanh",       "Trilu",     "Where",      "Xor"};

Results elementwise(const Step& step) {
  std::map<std::size_t, Value> values;
  Lines shape;
  for (std::size_t index = 0; index < step.inputs.size(); ++index) {
    if (!step.has(index)) continue;
    values[index] = step.data(index).value;
    shape = broadcast_lines(shape, step.input(index).shape());
  }
  return {{.value = step.lower(values)[0], .slopes = slopes_of(shape)}};
}

Results cast(const Step& step) {
  Tracked y = step.data(0);
  std::map<std::size_t, Value> values{{0, y.value}};
  // CastLike takes only a type from its second input.
  if (step.has(1)) values[1] = step.input(1).value;
  y.value = step.lower(values)[0];
  y.clean = y.clean && is_float(y.value.type);
  return {y};
}

Results matmul_handler(const Step& step) {
  const Tracked left = step.data(0);
  const Tracked right = step.data(1);
  if (!left.grows() && !right.grows()) return {fixed(step.lower({{0, left.value}, {1, right.value}})[0])};
  if (left.size(-1) != right.size(-2)) fail("the shapes cannot be multiplied at every length");
  const auto batch_of = [](const Lines& shape) { return Lines(shape.begin(), shape.end() - 2); };
  const Line rows = left.size(-2);
  Lines shape = broadcast_lines(batch_of(left.shape()), batch_of(right.shape()));
  shape.insert(shape.end(), {rows, right.size(-1)});
  // Both sides, because zero times NaN is not zero.
  const Value y = step.lower({{0, step.tracker.cleaned(left, -1)}, {1, step.tracker.cleaned(right, -2)}})[0];
  return {{.value = y, .slopes = slopes_of(shape)}};
}

Results softmax_handler(const Step& step) {
  Tracked y = step.data(0);
  const bool flattens = step.call.version() < 13;
  const std::int64_t first = y.value.axis(step.call.integer("axis", flattens ? 1 : -1));
  std::int64_t masked = 0;
  for (const std::int64_t axis : axes_between(first, flattens ? y.value.rank() : first + 1)) {
    if (y.slopes[axis] == 0) continue;
    step.tracker.require_not_negative(y.size(axis) - one);
    y.value = step.tracker.filled_where_dead(y, axis, hidden);
    ++masked;
  }
  // A dead weight is NaN only where its whole row is.
  const bool clean = masked == 1 && std::ranges::count(y.slopes, 0) == y.value.rank() - 1;
  return {{.value = step.lower({{0, y.value}})[0], .slopes = y.slopes, .clean = clean}};
}

Results cumulative_sum(const Step& step) {
  const Tracked x = step.data(0);
  const Shape axis = step.integers(1, "axis").value_or(Shape{});
  if (axis.size() != 1) fail("one axis is expected");
  return {{.value = step.lower({{0, step.tracker.cleaned(x, axis[0])}})[0], .slopes = x.slopes}};
}

Results reduction(const Step& step) {
  Tracked x = step.data(0);
  Shape axes = step.integers(1, "axes").value_or(Shape{});
  if (axes.empty() && !step.call.flag("noop_with_empty_axes")) axes = axes_between(0, x.value.rank());
  Slopes slopes = x.slopes;
  for (const std::int64_t axis : axes) {
    if (x.size(axis).slope != 0 && step.call.node().op != "ReduceSum") fail("a growing axis can only be summed");
    x.value = step.tracker.cleaned(x, axis);
    slopes[x.value.axis(axis)] = step.call.flag("keepdims", true) ? 0 : -1;
  }
  slopes.erase(std::ranges::remove(slopes, -1).begin(), slopes.end());
  return {{.value = step.lower({{0, x.value}})[0], .slopes = slopes}};
}

/// The mask of an Attention node that also hides dead keys and, if it is causal, those after each query.
Value attention_mask(const Step& step, const Line& keys, const Line& past, std::int64_t queries, DataType type) {
  Builder& b = step.b;
  Value reach = step.tracker.live(keys);
  if (step.call.flag("is_causal")) {
    const Value places = b.add(b.iota(queries, DataType::int32), step.tracker.current(past, DataType::int32));
    reach = b.both(reach, b.less_equal(b.iota(keys.value, DataType::int32), unsqueeze(places, 1)));
  }
  if (!step.has(3)) return reach;
  const Tracked mask = step.data(3);
  if (mask.size(-1) != keys || std::ranges::count(mask.slopes, 0) != mask.value.rank() - 1) {
    fail("the mask does not grow with the keys");
  }
  if (mask.value.type == DataType::boolean) return b.both(reach, mask.value);
  return b.select(reach, b.cast(mask.value, type), hidden);
}

/// Becomes an Attention node without a past, on the keys and values at their capacity.
Results attention(const Step& step) {
  Tracker& tracker = step.tracker;
  const bool packed = step.input(0).value.rank() == 3;
  const auto by_head = [&](std::size_t index, std::string_view heads) {
    const Tracked x = step.data(index);
    if (x.grows() && (packed || index == 0)) fail("input {} cannot have a growing axis", index);
    return packed ? fixed(split_heads(step.b, x.value, step.call.require<std::int64_t>(heads))) : x;
  };
  const auto with_past = [&](std::size_t index) {
    const Tracked x = by_head(index, "kv_num_heads");
    return step.has(4) ? tracker.concat(step.data(index + 3), x, 2) : x;
  };
  const Value queries = by_head(0, "q_num_heads").value;
  const Tracked keys = with_past(1);
  const Tracked values = with_past(2);
  const Line length = keys.size(2);
  const Slopes slopes{0, 0, length.slope, 0};
  if (keys.slopes != slopes || values.slopes != slopes || step.has(4) != step.has(5) || step.has(6)) {
    fail("only the number of keys may depend on the length");
  }
  tracker.require_not_negative(length - one);
  const Line past = step.has(4) ? step.input(4).size(2) : Line{};
  const Value mask = attention_mask(step, length, past, queries.size(2), queries.type);

  Node plain = step.call.node();
  plain.attributes.erase("is_causal");
  plain.inputs.resize(4);
  const Values outputs =
      step.rule(Call(plain, {queries, tracker.cleaned(keys, 2), tracker.cleaned(values, 2), mask}, {}));
  Results results{fixed(packed ? join_heads(step.b, outputs[0]) : outputs[0]), keys, values};
  if (step.call.wants_output(3)) results.push_back({.value = outputs.at(3), .slopes = {0, 0, 0, length.slope}});
  return results;
}

}  // namespace

void add_compute_handlers(Handlers& handlers) {
  for (const char* const op : elementwise_operators) handlers[op] = elementwise;
  for (const char* const op : {"ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"}) handlers[op] = reduction;
  handlers.insert({{"Attention", attention},
                   {"Cast", cast},
                   {"CastLike", cast},
                   {"CumSum", cumulative_sum},
                   {"MatMul", matmul_handler},
                   {"Softmax", softmax_handler}});
}

}  // namespace hekla::growth
