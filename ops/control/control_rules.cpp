#include <algorithm>
#include <limits>

#include "ops/builtin.hpp"
#include "ops/control/iterations.hpp"
#include "ops/rules.hpp"

namespace hekla {
namespace {

Values branch(Builder& b, const Call& call) {
  return call.inline_graph(b.integer(call.input(0)) != 0 ? "then_branch" : "else_branch");
}

Values loop(Builder& b, const Call& call) {
  const std::optional<Value> count = call.optional_input(0);
  const std::optional<Value> condition = call.optional_input(1);
  const std::int64_t limit = count ? b.integer(*count) : std::numeric_limits<std::int64_t>::max();
  Values state;
  for (std::size_t index = 2; index < call.node().inputs.size(); ++index) state.push_back(call.any_input(index));
  Iterations iterations(b, call, condition ? Iterations::Kind::conditional : Iterations::Kind::counted,
                        std::move(state));
  if (limit > 0 && (!condition || b.integer(*condition) != 0)) iterations.take(limit);
  Values outputs = iterations.state();
  for (std::size_t index = 0; index < iterations.kept_count(); ++index) outputs.push_back(iterations.stacked(index));
  return outputs;
}

Shape one_for_each(const Call& call, std::string_view name, std::size_t count) {
  Shape list = call.integers(name, Shape(count));
  if (list.size() != count) fail("{} has {} entries, not {}", name, list.size(), count);
  return list;
}

std::int64_t scanned_count(const Call& call, const Values& inputs) {
  const auto count = call.require<std::int64_t>("num_scan_inputs");
  if (count < 1 || count > std::ssize(inputs)) fail("there cannot be {} scan inputs", count);
  return count;
}

Values scan_over(Builder& b, const Call& call, Values state) {
  const std::int64_t count = scanned_count(call, state);
  Values scanned(state.end() - count, state.end());
  state.resize(state.size() - count);
  const Shape axes = one_for_each(call, "scan_input_axes", count);
  const Shape backwards = one_for_each(call, call.version() < 9 ? "directions" : "scan_input_directions", count);
  for (std::int64_t index = 0; index < count; ++index) {
    Value& x = scanned[index] = move_axis(scanned[index], axes[index], 0);
    if (backwards[index] != 0) x = reversed(x, 0);
    if (x.size(0) != scanned[0].size(0)) fail("the scan inputs differ in length");
  }

  Iterations iterations(b, call, Iterations::Kind::scan, std::move(state), scanned);
  iterations.take(scanned[0].size(0));
  Values outputs = iterations.state();
  const Shape output_axes = one_for_each(call, "scan_output_axes", iterations.kept_count());
  const Shape prepended = one_for_each(call, "scan_output_directions", iterations.kept_count());
  for (std::size_t index = 0; index < output_axes.size(); ++index) {
    const Value y = iterations.stacked(index);
    const bool wanted = call.wants_output(outputs.size());
    outputs.push_back(wanted ? move_axis(prepended[index] != 0 ? reversed(y, 0) : y, 0, output_axes[index]) : y);
  }
  return outputs;
}

/// Opset 8 scans each entry of a batch by itself, perhaps for a length of its own. Zeros fill the rest.
Values scan_batch(Builder& b, const Call& call) {
  const Values inputs = call.inputs(1);
  const std::size_t states = inputs.size() - scanned_count(call, inputs);
  const std::int64_t batch = inputs.back().size(0);
  const std::int64_t longest = inputs.back().size(1);
  const std::optional<Value> given = call.optional_input(0);
  if (batch < 1 || batch > Iterations::most_lowerings) fail("a batch of {} is not supported", batch);
  const Shape lengths = given ? b.integers(broadcast(*given, {batch})) : Shape(batch, longest);
  std::vector<Values> parts;
  for (std::int64_t entry = 0; entry < batch; ++entry) {
    Values own;
    for (const Value& x : inputs) {
      own.push_back(pick(own.size() < states ? x : slice(x, 1, 0, lengths[entry]), 0, entry));
    }
    const Values outputs = scan_over(b, call, std::move(own));
    parts.resize(outputs.size());
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      const Value& y = outputs[index];
      Shape after(y.rank());
      if (index >= states) after[0] = longest - y.size(0);
      parts[index].push_back(y.items ? y : b.pad(y, Shape(y.rank()), after, b.filled({}, 0, y.type)));
    }
  }
  Values outputs;
  for (const Values& entries : parts) outputs.push_back(b.stack(entries, 0));
  return outputs;
}

Values scan(Builder& b, const Call& call) {
  return call.version() < 9 ? scan_batch(b, call) : scan_over(b, call, call.inputs());
}

}  // namespace

void add_control_rules(Rules& rules) {
  rules.add("If", branch);
  rules.add("Loop", loop);
  rules.add("Scan", scan, 8);
}

}  // namespace hekla
