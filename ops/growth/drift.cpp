// Arithmetic on shapes. An operator that is linear in some inputs turns their slopes into its result's, by its own
// rule.

#include <algorithm>
#include <set>

#include "ops/growth/tracker.hpp"

namespace hekla::growth {
namespace {

constexpr std::int64_t most_followed = 1 << 16;
// Each comparison that is decided may cost a plan, which is worth it only for what looks like a shape.
constexpr std::int64_t most_decided = 8;

using Positions = std::set<std::size_t>;

bool is_among(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, op) != ops.end();
}

bool is_index_type(DataType type) { return type == DataType::int64 || type == DataType::int32; }

/// The inputs in which the result is linear, while the others stay as they are.
Positions linear_inputs(const Step& step) {
  const std::string& op = step.call.node().op;
  if (is_among(op, {"Expand", "Flatten", "Gather", "Identity", "Neg", "Reshape", "Slice", "Split", "Squeeze", "Tile",
                    "Transpose", "Unsqueeze"})) {
    return {0};
  }
  if (op == "Cast" && is_index_type(step.call.type("to"))) return {0};
  if (op == "Mul") return {step.input(0).drift ? 0U : 1U};
  if (op == "Where") return {1, 2};
  Positions all;
  if (is_among(op, {"Add", "Concat", "Sub", "Sum"})) {
    while (all.size() < step.inputs.size()) all.insert(all.size());
  }
  return all;
}

Value drift_of(Builder& b, const Tracked& x) { return x.drift ? *x.drift : b.filled(x.value.shape, 0, x.value.type); }

std::optional<Results> follow_linear(const Step& step) {
  const Positions linear = linear_inputs(step);
  std::map<std::size_t, Value> values;
  std::map<std::size_t, Value> drifts;
  for (std::size_t index = 0; index < step.inputs.size(); ++index) {
    if (!step.has(index)) continue;
    const Tracked& x = step.input(index);
    if (x.drift && !linear.contains(index)) return std::nullopt;
    values[index] = x.value;
    drifts[index] = linear.contains(index) ? drift_of(step.b, x) : x.value;
  }
  const Values outputs = step.lower(values);
  if (std::ranges::any_of(outputs, [](const Value& y) { return y.count() > most_followed; })) return std::nullopt;
  const Values slopes = step.lower(drifts);
  Results results;
  for (const Value& y : outputs) results.push_back(step.tracker.drifting(y, slopes[results.size()]));
  return results;
}

/// Comparisons, and the choices that rest on one. The lengths are narrowed until each element's order is settled.
std::optional<Results> follow_order(const Step& step) {
  const std::string& op = step.call.node().op;
  const Tracked& left = step.input(0);
  const Tracked& right = step.input(1);
  const Shape shape = broadcast_shape(left.value.shape, right.value.shape);
  if (shape.size() > 1 || element_count(shape) > most_decided) return std::nullopt;
  const auto spread = [&](const Tracked& x) {
    return step.tracker.lines({.value = broadcast(x.value, shape), .drift = broadcast(drift_of(step.b, x), shape)});
  };
  const Lines a = spread(left);
  const Lines b = spread(right);
  const bool chooses = op == "Min" || op == "Max";
  Shape left_is_taken;
  for (std::size_t index = 0; index < a.size(); ++index) {
    const bool at_least =
        is_among(op, {"Greater", "LessOrEqual", "Min"}) || step.tracker.is_not_negative(a[index] - b[index]);
    const bool at_most =
        is_among(op, {"GreaterOrEqual", "Less", "Max"}) || step.tracker.is_not_negative(b[index] - a[index]);
    left_is_taken.push_back(at_least && at_most ? 1 : 0);
  }
  const Value y = step.lower({{0, left.value}, {1, right.value}})[0];
  if (!chooses) return Results{fixed(y)};
  const Value taken = step.b.reshape(step.b.constant(left_is_taken, DataType::boolean), shape);
  return Results{step.tracker.drifting(y, step.b.select(taken, drift_of(step.b, left), drift_of(step.b, right)))};
}

}  // namespace

std::optional<Results> follow_drift(const Step& step) {
  for (const std::optional<Tracked>& x : step.inputs) {
    if (x && (x->value.items || x->grows() || !step.b.program().slot(x->value.tensor).constant)) return std::nullopt;
  }
  const bool orders =
      is_among(step.call.node().op, {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Min"});
  return orders && step.inputs.size() == 2 ? follow_order(step) : follow_linear(step);
}

}  // namespace hekla::growth
