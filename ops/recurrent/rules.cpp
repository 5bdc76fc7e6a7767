// Both directions of a layer take their steps together, along a first axis of its own: a state is
// [direction, batch, feature], and a direction that runs backwards has its steps reversed before and after. The usual
// cells are one primitive, and the others are written out as the body of a loop.

#include "ops/rules.hpp"

#include <algorithm>

#include "ops/builtin.hpp"
#include "ops/control/loop_body.hpp"
#include "ops/matmul/matmul.hpp"
#include "ops/recurrent/activations.hpp"
#include "ops/recurrent/recurrence.hpp"

namespace hekla {
namespace {

class Layer;

struct Cell {
  CellKind kind;
  std::int64_t gates;
  std::int64_t states;
  std::vector<std::string> activations;
  /// Makes the next states, the hidden one first, from the present ones and one step of the projected input. They come
  /// stacked, so that one dispatch can write them all.
  Value (*step)(Builder& b, const Layer& layer, const Value& x, const Values& states);
};

/// A node's weights and attributes.
class Layer {
 public:
  Layer(Builder& b, const Call& call, const Cell& cell, const Registry& operators)
      : b_(b),
        call_(call),
        gates_(cell.gates),
        direction_(call.choice("direction", {"forward", "reverse", "bidirectional"})),
        activations_(operators, call, cell.activations, directions()) {
    require_shape(call.input(2), "R", {directions(), gates_ * hidden(), hidden()});
    require_shape(call.input(1), "W", {directions(), gates_ * hidden(), call.input(0).size(-1)});
    if (const auto bias = call.optional_input(3)) require_shape(*bias, "B", {directions(), 2 * gates_ * hidden()});
  }

  [[nodiscard]] const Call& call() const { return call_; }
  [[nodiscard]] std::int64_t directions() const { return direction_ == "bidirectional" ? 2 : 1; }
  [[nodiscard]] std::int64_t hidden() const { return call_.input(2).size(-1); }

  /// `count` gates from `first` on, out of a last axis that holds several.
  [[nodiscard]] Value gate(const Value& all, std::int64_t first, std::int64_t count = 1) const {
    return slice(all, -1, first * hidden(), count * hidden());
  }

  /// An input with a row for each direction, which broadcasts over the batch.
  [[nodiscard]] std::optional<Value> rows(std::size_t input) const {
    const std::optional<Value> all = call_.optional_input(input);
    return all ? std::optional(unsqueeze(*all, 1)) : std::nullopt;
  }

  /// Turns the first axis of `x` from steps to one direction's iterations, or back.
  [[nodiscard]] Value turned(const Value& x, std::int64_t direction) const {
    return direction == 1 || direction_ == "reverse" ? reversed(x, 0) : x;
  }

  /// Stacks what `part` makes for each direction, as the second axis.
  template <class Part>
  [[nodiscard]] Value for_directions(const Part& part) const {
    Values parts;
    for (std::int64_t direction = 0; direction < directions(); ++direction) parts.push_back(part(direction));
    return b_.stack(std::move(parts), 1);
  }

  /// What the inputs add to every gate, for all iterations at once.
  [[nodiscard]] Value project(const Value& x) const {
    return for_directions([&](std::int64_t direction) {
      const Value y = matmul(b_, turned(x, direction), move_axis(pick(call_.input(1), 0, direction), 0, 1));
      const std::optional<Value> bias = rows(3);
      return bias ? b_.add(y, gate(pick(*bias, 0, direction), 0, gates_)) : y;
    });
  }

  /// What a state adds to `count` gates from `first` on.
  [[nodiscard]] Value recur(const Value& state, std::int64_t first, std::int64_t count) const {
    const Value y = matmul(b_, state, gate(move_axis(call_.input(2), 1, 2), first, count));
    const std::optional<Value> bias = rows(3);
    return bias ? b_.add(y, gate(*bias, gates_ + first, count)) : y;
  }

  [[nodiscard]] Value activate(std::size_t which, const Value& x) const { return activations_.apply(b_, which, x); }

  /// The primitive that can take all steps over `x`, if that is faster than a loop.
  [[nodiscard]] std::optional<Recurrence::Form> fused_form(const Cell& cell, const Value& x) const {
    const bool rectifies = cell.kind == CellKind::tanh && activations_.are(std::array{std::string("Relu")});
    const Recurrence::Form form{.cell = rectifies ? CellKind::relu : cell.kind,
                                .steps = x.size(0),
                                .batch = x.size(1),
                                .directions = directions(),
                                .units = hidden(),
                                .reverse = direction_ == "reverse",
                                .clip = call_.find<float>("clip")};
    const bool is_usual = (rectifies || activations_.are(cell.activations)) && !call_.optional_input(7) &&
                          !call_.flag("input_forget") &&
                          (cell.kind != CellKind::gru || call_.flag("linear_before_reset"));
    return is_usual && is_float(x.type) && x.type != DataType::float64 && form.is_faster_than_loop()
               ? std::optional(form)
               : std::nullopt;
  }

  /// A gate's value, from what has been summed for it.
  [[nodiscard]] Value open(std::size_t activation, const Value& sum) const {
    const std::optional<float> clip = call_.find<float>("clip");
    return activate(activation, clip ? b_.clamp(sum, -*clip, *clip) : sum);
  }

 private:
  Builder& b_;
  const Call& call_;
  std::int64_t gates_;
  std::string_view direction_;
  Activations activations_;
};

Value simple_step(Builder& b, const Layer& layer, const Value& x, const Values& states) {
  return unsqueeze(layer.open(0, b.add(x, layer.recur(states[0], 0, 1))), 0);
}

// Gates are summed one by one, after the slicing, so that the row is fetched beside the matmul and not before it.
Value gru_step(Builder& b, const Layer& layer, const Value& x, const Values& states) {
  const Value& hidden = states[0];
  const bool linear_first = layer.call().flag("linear_before_reset");
  const Value from_state = layer.recur(hidden, 0, linear_first ? 3 : 2);
  const Value update = layer.open(0, b.add(layer.gate(x, 0), layer.gate(from_state, 0)));
  const Value reset = layer.open(0, b.add(layer.gate(x, 1), layer.gate(from_state, 1)));
  const Value kept = linear_first ? b.mul(reset, layer.gate(from_state, 2)) : layer.recur(b.mul(reset, hidden), 2, 1);
  const Value candidate = layer.open(1, b.add(layer.gate(x, 2), kept));
  return unsqueeze(b.add(b.mul(b.sub(1.0, update), candidate), b.mul(update, hidden)), 0);
}

Value lstm_step(Builder& b, const Layer& layer, const Value& x, const Values& states) {
  const Value from_state = layer.recur(states[0], 0, 4);
  const std::optional<Value> peepholes = layer.rows(7);
  // The gates are worked out once for each of the two states, which makes the whole cell one expression.
  const Value is_hidden = b.reshape(b.constant(Shape{1, 0}, DataType::boolean), {2, 1, 1, 1});
  const auto twice = [&](const Value& y) { return b.select(is_hidden, y, y); };
  const auto sum = [&](std::int64_t index) {
    return b.add(twice(layer.gate(x, index)), layer.gate(from_state, index));
  };
  const auto gate = [&](std::int64_t index, const Value& cell) {
    return layer.open(0, peepholes ? b.add(sum(index), b.mul(layer.gate(*peepholes, index), cell)) : sum(index));
  };
  const Value before = twice(states[1]);
  const Value input = gate(0, before);
  const Value forget = layer.call().flag("input_forget") ? b.sub(1.0, input) : gate(2, before);
  const Value cell = b.add(b.mul(forget, before), b.mul(input, layer.open(1, sum(3))));
  return b.select(is_hidden, b.mul(gate(1, cell), layer.activate(2, cell)), cell);
}

Values unstacked(const Value& x) {
  Values parts;
  for (std::int64_t index = 0; index < x.size(0); ++index) parts.push_back(pick(x, 0, index));
  return parts;
}

/// Returns the hidden state after every iteration, and the stacked last states. `running` has a row for each iteration.
std::pair<Value, Value> take_steps(Builder& b, const Layer& layer, const Cell& cell, const Value& projected,
                                   const Values& first, const std::optional<Value>& running) {
  const std::int64_t iterations = projected.size(0);
  if (iterations == 0) return {slice(unsqueeze(first[0], 0), 0, 0, 0), b.stack(first, 0)};
  if (iterations == 1) {
    Value last = cell.step(b, layer, pick(projected, 0, 0), first);
    if (running) last = b.select(*running, last, b.stack(first, 0));
    return {slice(last, 0, 0, 1), last};
  }
  // In row-major order, as the matmul wants it and the cell writes it.
  const Value initial = b.contiguous(b.stack(first, 0));
  LoopBody body(b);
  const Value states = body.state(initial);
  Value next = cell.step(b, layer, body.row(projected), unstacked(states));
  if (running) next = b.select(body.row(*running), next, states);
  body.advance(states, next);
  // The hidden state is kept as it enters an iteration, beside the matmul, and not on a level of its own after the
  // cell.
  const bool keeps = layer.call().wants_output(0);
  const Values results = body.close(iterations, {next}, keeps ? Values{pick(states, 0, 0)} : Values{});
  const Value last_hidden = slice(results[0], 0, 0, 1);
  return {keeps ? b.concat(Values{slice(results[1], 0, 1, iterations - 1), last_hidden}, 0) : last_hidden, results[0]};
}

/// Returns the hidden states [step, direction, batch, feature], and the stacked last states.
std::pair<Value, Value> looped_steps(Builder& b, const Layer& layer, const Cell& cell, const Value& x,
                                     const Values& first) {
  // Past its end, a sequence keeps its state and gives zeros.
  std::optional<Value> running;
  if (const std::optional<Value> lengths = layer.call().optional_input(4)) {
    const Value steps = b.iota(x.size(0), lengths->type);
    const Value turns = layer.for_directions([&](std::int64_t direction) { return layer.turned(steps, direction); });
    running = b.less(unsqueeze(unsqueeze(turns, -1), -1), unsqueeze(broadcast(*lengths, {x.size(1)}), 1));
  }
  const auto [hidden, last] = take_steps(b, layer, cell, layer.project(x), first, running);
  const Value all = running && layer.call().wants_output(0) ? b.select(*running, hidden, 0.0) : hidden;
  return {
      layer.for_directions([&](std::int64_t direction) { return layer.turned(pick(all, 1, direction), direction); }),
      last};
}

/// The same, by the primitive.
std::pair<Value, Value> fused_steps(Builder& b, const Layer& layer, const Recurrence::Form& form, const Value& x,
                                    const Values& first) {
  const Call& call = layer.call();
  const std::int64_t gates = form.gates();
  const std::int64_t sums = form.directions * gates * form.units;
  const std::optional<Value> biases = call.optional_input(3);
  const Value none = b.filled({form.directions, form.units}, 0, x.type);
  Value weights = call.input(2);
  if (form.cell == CellKind::gru)
    weights = b.concat(Values{weights, unsqueeze(biases ? layer.gate(*biases, 5) : none, 1)}, 1);
  Value projected = matmul(b, x, move_axis(b.reshape(call.input(1), {sums, x.size(2)}), 0, 1));
  if (biases) {
    const Value recurring = form.cell == CellKind::gru ? b.concat(Values{layer.gate(*biases, 3, 2), none}, 1)
                                                       : layer.gate(*biases, gates, gates);
    projected = b.add(projected, b.reshape(b.add(layer.gate(*biases, 0, gates), recurring), {sums}));
  }
  const Value states = b.stack(first, 0);
  if (weights.type != x.type || states.type != x.type)
    fail("the weights and the states must be {}, as X is", name_of(x.type));
  Values inputs{projected, weights, states};
  if (const std::optional<Value> lengths = call.optional_input(4)) inputs.push_back(broadcast(*lengths, {form.batch}));
  const Value hidden = b.program().add_tensor(x.type, {form.steps, form.batch, form.directions, form.units});
  const Value last = b.program().add_tensor(x.type, states.shape);
  b.program().add(
      {.primitive = std::make_shared<Recurrence>(form), .inputs = std::move(inputs), .outputs = {hidden, last}});
  return {move_axis(hidden, 2, 1), last};
}

Values recurrent(Builder& b, const Call& call, const Cell& cell, const Registry& operators) {
  if (call.input(0).rank() != 3) fail("X cannot have shape {}", to_string(call.input(0).shape));
  const std::int64_t batch_axis = call.flag("layout") ? 0 : 1;
  const Value x = move_axis(call.input(0), batch_axis, 1);
  check_iterations(x.size(0));
  const Layer layer(b, call, cell, operators);
  const Shape shape{layer.directions(), x.size(1), layer.hidden()};
  Values first;
  for (std::int64_t state = 0; state < cell.states; ++state) {
    const std::optional<Value> given = call.optional_input(5 + state);
    first.push_back(given ? broadcast(move_axis(*given, batch_axis, 1), shape) : b.filled(shape, 0, x.type));
  }
  const std::optional<Recurrence::Form> form = layer.fused_form(cell, x);
  const auto [hidden, last] = form ? fused_steps(b, layer, *form, x, first) : looped_steps(b, layer, cell, x, first);
  Values outputs = unstacked(last);
  outputs.insert(outputs.begin(), hidden);
  for (Value& y : outputs) y = batch_axis == 0 ? move_axis(y, -2, 0) : y;
  return outputs;
}

}  // namespace

void add_recurrent_rules(Rules& rules) {
  const auto operators = std::make_shared<const Registry>(Activations::rules());
  const auto rule = [&](Cell cell) {
    return [operators, cell = std::move(cell)](Builder& b, const Call& call) {
      return recurrent(b, call, cell, *operators);
    };
  };
  rules.add(
      "GRU",
      rule({.kind = CellKind::gru, .gates = 3, .states = 1, .activations = {"Sigmoid", "Tanh"}, .step = gru_step}));
  rules.add("LSTM", rule({.kind = CellKind::lstm,
                          .gates = 4,
                          .states = 2,
                          .activations = {"Sigmoid", "Tanh", "Tanh"},
                          .step = lstm_step}));
  rules.add("RNN",
            rule({.kind = CellKind::tanh, .gates = 1, .states = 1, .activations = {"Tanh"}, .step = simple_step}));
}

}  // namespace hekla
