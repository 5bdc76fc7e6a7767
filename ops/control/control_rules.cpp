#include <algorithm>
#include <limits>

#include "ops/builtin.hpp"
#include "ops/control/control.hpp"
#include "ops/rules.hpp"

namespace hekla {
namespace {

/// Takes a loop's body through its trips: the first outputs of each are the next one's state, and the rest are kept.
class Trips {
 public:
  Trips(const Call& call, Values state) : call_(call), state_(std::move(state)) {
    const std::size_t outputs = call.require<std::shared_ptr<const Graph>>("body")->outputs.size();
    if (outputs < state_.size()) fail("the body has {} outputs, for a state of {}", outputs, state_.size());
    kept_.resize(outputs - state_.size());
  }

  [[nodiscard]] const Values& state() const { return state_; }
  [[nodiscard]] const std::vector<Values>& kept() const { return kept_; }

  /// The body gets `before`, the state, and `after`.
  void take(Values before, const Values& after) {
    before.insert(before.end(), state_.begin(), state_.end());
    before.insert(before.end(), after.begin(), after.end());
    const Values outputs = call_.inline_graph("body", before);
    std::copy_n(outputs.begin(), state_.size(), state_.begin());
    for (std::size_t index = 0; index < kept_.size(); ++index) kept_[index].push_back(outputs[state_.size() + index]);
  }

  /// Whether the first state is true. If that cuts a segment, what the trips have made so far is carried on.
  bool goes_on(Builder& b) const {
    if (state_[0].items) fail("the condition is a sequence");
    const auto around = b.program().still_needed;
    b.program().still_needed = [&] {
      Values needed = around();
      needed.insert(needed.end(), state_.begin(), state_.end());
      for (const Values& parts : kept_) needed.insert(needed.end(), parts.begin(), parts.end());
      return needed;
    };
    const bool answer = b.integer(state_[0]) != 0;
    b.program().still_needed = around;
    return answer;
  }

  /// One kept output from all trips. Without a trip, only the body's declaration tells its type and shape.
  [[nodiscard]] Value stacked(Builder& b, std::size_t index, std::int64_t axis) const {
    if (!kept_[index].empty()) return b.stack(kept_[index], axis);
    const TensorInfo declared = call_.require<std::shared_ptr<const Graph>>("body")->outputs[state_.size() + index];
    Shape shape{0};
    for (const Dimension& dimension : declared.shape.value_or(std::vector<Dimension>())) {
      shape.push_back(std::max<std::int64_t>(dimension.size, 0));
    }
    return move_axis(b.filled(shape, 0, declared.type), 0, axis);
  }

 private:
  const Call& call_;
  Values state_;
  std::vector<Values> kept_;
};

Values branch(Builder& b, const Call& call) {
  return call.inline_graph(b.integer(call.input(0)) != 0 ? "then_branch" : "else_branch");
}

Values loop(Builder& b, const Call& call) {
  const std::optional<Value> count = call.optional_input(0);
  const std::optional<Value> condition = call.optional_input(1);
  const std::int64_t limit = count ? b.integer(*count) : std::numeric_limits<std::int64_t>::max();
  if (!condition) check_trips(limit);
  Values state{condition.value_or(b.filled({}, 1, DataType::boolean))};
  for (std::size_t index = 2; index < call.node().inputs.size(); ++index) state.push_back(call.any_input(index));
  Trips trips(call, std::move(state));
  for (std::int64_t trip = 0; trip < limit && (!condition || trips.goes_on(b)); ++trip) {
    check_trips(trip + 1);
    trips.take({b.filled({}, static_cast<double>(trip), DataType::int64)}, {});
  }
  Values outputs(trips.state().begin() + 1, trips.state().end());
  for (std::size_t index = 0; index < trips.kept().size(); ++index) outputs.push_back(trips.stacked(b, index, 0));
  return outputs;
}

Shape one_for_each(const Call& call, std::string_view name, std::size_t count) {
  Shape list = call.integers(name, Shape(count));
  if (list.size() != count) fail("{} has {} entries, not {}", name, list.size(), count);
  return list;
}

Values scan(Builder& b, const Call& call) {
  Values state = call.inputs();
  const auto count = call.require<std::int64_t>("num_scan_inputs");
  if (count < 1 || count > std::ssize(state)) fail("there cannot be {} scan inputs", count);
  Values scanned(state.end() - count, state.end());
  state.resize(state.size() - count);
  const Shape axes = one_for_each(call, "scan_input_axes", count);
  const Shape backwards = one_for_each(call, "scan_input_directions", count);
  for (std::int64_t index = 0; index < count; ++index) {
    Value& x = scanned[index] = move_axis(scanned[index], axes[index], 0);
    if (backwards[index] != 0) x = reversed(x, 0);
    if (x.size(0) != scanned[0].size(0)) fail("the scan inputs differ in length");
  }

  Trips trips(call, std::move(state));
  check_trips(scanned[0].size(0));
  for (std::int64_t trip = 0; trip < scanned[0].size(0); ++trip) {
    Values elements;
    for (const Value& x : scanned) elements.push_back(pick(x, 0, trip));
    trips.take({}, elements);
  }

  Values outputs = trips.state();
  const Shape output_axes = one_for_each(call, "scan_output_axes", trips.kept().size());
  const Shape prepended = one_for_each(call, "scan_output_directions", trips.kept().size());
  for (std::size_t index = 0; index < output_axes.size(); ++index) {
    const Value y = trips.stacked(b, index, output_axes[index]);
    outputs.push_back(prepended[index] != 0 ? reversed(y, output_axes[index]) : y);
  }
  return outputs;
}

}  // namespace

void check_trips(std::int64_t trips) {
  if (trips > most_trips) fail("a loop may take at most {} trips", most_trips);
}

void add_control_rules(Rules& rules) {
  rules.add("If", branch);
  rules.add("Loop", loop);
  rules.add("Scan", scan, 9);
}

}  // namespace hekla
