#include "ops/rules.hpp"

#include <algorithm>

#include "ops/builtin.hpp"
#include "ops/control/control.hpp"
#include "ops/product/product.hpp"

namespace hekla {
namespace {

using Names = std::vector<std::string>;

/// One direction of a recurrent layer: its own part of the node's weights and attributes.
class Direction {
 public:
  Direction(Builder& b, const Call& call, std::int64_t index, std::int64_t gates, const Names& usual)
      : b_(b), call_(call), index_(index), gates_(gates), recurrence_(move_axis(pick(call.input(2), 0, index), 0, 1)) {
    if (recurrence_.shape != Shape{hidden(), gates * hidden()})
      fail("R cannot have shape {}", to_string(call.input(2).shape));
    const std::optional<Names> given = call.find<Names>("activations");
    const std::size_t first = given ? index * usual.size() : 0;
    if (given && given->size() < first + usual.size()) fail("there are too few activations");
    std::ranges::copy(std::span(given ? *given : usual).subspan(first, usual.size()), std::back_inserter(activations_));
  }

  [[nodiscard]] std::int64_t hidden() const { return recurrence_.size(0); }
  /// `count` gates from `first` on, out of a last axis that holds several.
  [[nodiscard]] Value gate(const Value& all, std::int64_t first, std::int64_t count = 1) const {
    return slice(all, -1, first * hidden(), count * hidden());
  }
  [[nodiscard]] std::optional<Value> own(std::size_t input) const {
    const std::optional<Value> all = call_.optional_input(input);
    return all ? std::optional(pick(*all, 0, index_)) : std::nullopt;
  }

  /// What the inputs add to every gate, for all steps in one product.
  [[nodiscard]] Value project(const Value& x) const {
    const Value y = matmul(b_, x, move_axis(pick(call_.input(1), 0, index_), 0, 1));
    const std::optional<Value> bias = own(3);
    return bias ? b_.add(y, gate(*bias, 0, gates_)) : y;
  }

  /// What a state adds to `count` gates from `first` on.
  [[nodiscard]] Value recur(const Value& state, std::int64_t first, std::int64_t count) const {
    const Value y = matmul(b_, state, gate(recurrence_, first, count));
    const std::optional<Value> bias = own(3);
    return bias ? b_.add(y, gate(*bias, gates_ + first, count)) : y;
  }

  [[nodiscard]] Value activate(std::size_t which, const Value& x) const {
    const std::string& name = activations_[which];
    if (name == "Sigmoid") return b_.sigmoid(x);
    if (name == "Tanh") return b_.tanh(x);
    if (name == "Relu") return b_.max(x, 0.0);
    fail("the activation {} is not supported", name);
  }

  /// A gate's value, from what has been summed for it.
  [[nodiscard]] Value open(std::size_t activation, const Value& sum) const {
    const std::optional<float> clip = call_.find<float>("clip");
    return activate(activation, clip ? b_.clamp(sum, -*clip, *clip) : sum);
  }

 private:
  Builder& b_;
  const Call& call_;
  std::int64_t index_;
  std::int64_t gates_;
  Value recurrence_;
  Names activations_;
};

/// Makes the next states, the hidden one first, from the present ones and one step of the projected input.
using Step = Values (*)(Builder& b, const Call& call, const Direction& layer, const Value& x, const Values& states);

struct Cell {
  std::int64_t gates;
  std::size_t states;
  Names activations;
  Step step;
};

Values simple_step(Builder& b, const Call& /*call*/, const Direction& layer, const Value& x, const Values& states) {
  return {layer.open(0, b.add(x, layer.recur(states[0], 0, 1)))};
}

Values gru_step(Builder& b, const Call& call, const Direction& layer, const Value& x, const Values& states) {
  const Value& hidden = states[0];
  const Value sums = b.add(layer.gate(x, 0, 2), layer.recur(hidden, 0, 2));
  const Value update = layer.open(0, layer.gate(sums, 0));
  const Value reset = layer.open(0, layer.gate(sums, 1));
  const Value recalled = call.flag("linear_before_reset") ? b.mul(reset, layer.recur(hidden, 2, 1))
                                                          : layer.recur(b.mul(reset, hidden), 2, 1);
  const Value candidate = layer.open(1, b.add(layer.gate(x, 2), recalled));
  return {b.add(b.mul(b.sub(1.0, update), candidate), b.mul(update, hidden))};
}

Values lstm_step(Builder& b, const Call& call, const Direction& layer, const Value& x, const Values& states) {
  const Value sums = b.add(x, layer.recur(states[0], 0, 4));
  const std::optional<Value> peepholes = layer.own(7);
  const auto gate = [&](std::int64_t index, const Value& cell) {
    const Value sum = layer.gate(sums, index);
    return layer.open(0, peepholes ? b.add(sum, b.mul(layer.gate(*peepholes, index), cell)) : sum);
  };
  const Value input = gate(0, states[1]);
  const Value forget = call.flag("input_forget") ? b.sub(1.0, input) : gate(2, states[1]);
  const Value cell = b.add(b.mul(forget, states[1]), b.mul(input, layer.open(1, layer.gate(sums, 3))));
  return {b.mul(gate(1, cell), layer.activate(2, cell)), cell};
}

/// Takes `x` as [step, batch, feature]. Returns the hidden state of every step, then each last state.
Values run_direction(Builder& b, const Call& call, const Cell& cell, const Value& x, std::int64_t index,
                     bool backwards) {
  const Direction layer(b, call, index, cell.gates, cell.activations);
  const Value projected = layer.project(x);
  const Shape shape{x.size(1), layer.hidden()};
  Values states;
  for (std::size_t state = 0; state < cell.states; ++state) {
    const std::optional<Value> given = call.optional_input(5 + state);
    states.push_back(given ? broadcast(pick(*given, call.flag("layout") ? 1 : 0, index), shape)
                           : b.filled(shape, 0, x.type));
  }
  const std::optional<Value> lengths = call.optional_input(4);
  Values all(x.size(0));
  for (std::int64_t turn = 0; turn < x.size(0); ++turn) {
    const std::int64_t step = backwards ? x.size(0) - 1 - turn : turn;
    Values next = cell.step(b, call, layer, pick(projected, 0, step), states);
    all[step] = next[0];
    if (lengths) {
      // Past its end, a sequence keeps its state and gives zeros.
      const Value running = b.less(static_cast<double>(step), unsqueeze(*lengths, 1));
      all[step] = b.select(running, next[0], 0.0);
      for (std::size_t state = 0; state < next.size(); ++state)
        next[state] = b.select(running, next[state], states[state]);
    }
    states = std::move(next);
  }
  states.insert(states.begin(), all.empty() ? b.filled({0, shape[0], shape[1]}, 0, x.type) : b.stack(all, 0));
  return states;
}

auto recurrent(Cell cell) {
  return [cell = std::move(cell)](Builder& b, const Call& call) {
    if (call.input(0).rank() != 3) fail("X cannot have shape {}", to_string(call.input(0).shape));
    const bool batch_first = call.flag("layout");
    const Value x = move_axis(call.input(0), batch_first ? 1 : 0, 0);
    check_trips(x.size(0));
    const std::string_view direction = call.choice("direction", {"forward", "reverse", "bidirectional"});
    std::vector<Values> directions{run_direction(b, call, cell, x, 0, direction == "reverse")};
    if (direction == "bidirectional") directions.push_back(run_direction(b, call, cell, x, 1, true));
    Values outputs;
    for (std::size_t output = 0; output <= cell.states; ++output) {
      Values parts;
      for (const Values& results : directions) parts.push_back(results[output]);
      const Value y = b.stack(parts, -3);
      outputs.push_back(batch_first ? move_axis(y, -2, 0) : y);
    }
    return outputs;
  };
}

}  // namespace

void add_recurrent_rules(Rules& rules) {
  rules.add("GRU", recurrent({.gates = 3, .states = 1, .activations = {"Sigmoid", "Tanh"}, .step = gru_step}));
  rules.add("LSTM",
            recurrent({.gates = 4, .states = 2, .activations = {"Sigmoid", "Tanh", "Tanh"}, .step = lstm_step}));
  rules.add("RNN", recurrent({.gates = 1, .states = 1, .activations = {"Tanh"}, .step = simple_step}));
}

}  // namespace hekla
