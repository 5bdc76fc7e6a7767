#include "ops/recurrent/recurrence.hpp"

#include <algorithm>
#include <array>

#include "backend/base/arithmetic.hpp"
#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "ops/raster/raster.hpp"

namespace hekla {
namespace {

/// The reference for one step of one sequence. `bias` is a GRU's.
void advance_cell(const Recurrence::Form& form, const Reals& projected, const Reals& recurrent, const Reals& bias,
                  Reals& hidden, Reals& cell) {
  const auto gate = [&](const Reals& all, std::int64_t index) {
    return Reals(all.segment(index * form.units, form.units));
  };
  const auto clipped = [&](const Reals& sum) {
    const double limit = form.clip.value_or(std::numeric_limits<float>::infinity());
    return Reals((sum < -limit).select(-limit, (sum > limit).select(limit, sum)));
  };
  const auto summed = [&](std::int64_t index) { return clipped(gate(projected, index) + gate(recurrent, index)); };
  const auto opened = [&](std::int64_t index) { return Reals(1 / (1 + (-summed(index)).exp())); };
  switch (form.cell) {
    case CellKind::tanh: hidden = summed(0).tanh(); break;
    case CellKind::relu: hidden = (summed(0) < 0).select(0, summed(0)); break;
    case CellKind::gru:
      hidden = (1 - opened(0)) * clipped(gate(projected, 2) + opened(1) * (gate(recurrent, 2) + bias)).tanh() +
               opened(0) * hidden;
      break;
    case CellKind::lstm:
      cell = opened(2) * cell + opened(0) * summed(3).tanh();
      hidden = opened(1) * cell.tanh();
      break;
  }
}

/// How the threads share out the units.
struct RecurrenceTiling {
  RecurrenceTiling(const Recurrence::Form& form, const Capabilities& device, std::int64_t lanes) {
    constexpr std::int64_t cached_weights = 65536;
    const std::int64_t most_threads = std::min<std::int64_t>(device.invocations, 512);
    row_group = std::min<std::int64_t>(next_power_of_two(form.units / lanes), 32);
    resident = form.gates() * form.units * form.units <= cached_weights && form.units <= most_threads;
    if (resident) {
      row_group = std::min(row_group, most_threads / next_power_of_two(form.units));
      threads = std::max(threads, row_group * next_power_of_two(form.units));
      // A driver may cut a long loop short, and a long dispatch cannot be paced.
      steps = 128;
    } else {
      sequences = std::min<std::int64_t>(form.batch, 4);
    }
    lines = form.directions * divide_up(form.batch, sequences);
    workgroups = resident ? lines : divide_up(lines * form.units * row_group, threads);
  }

  /// The weights fit one core's cache, so a workgroup takes all units of a sequence, and many steps.
  bool resident = false;
  std::int64_t row_group = 1;
  std::int64_t threads = 128;
  std::int64_t sequences = 1;  ///< That share a row group's reading of the weights.
  std::int64_t steps = 1;      ///< In one dispatch.
  std::int64_t lines = 1;      ///< The directions, times the tiles of sequences.
  std::int64_t workgroups = 1;
};

}  // namespace

std::int64_t Recurrence::Form::gates() const {
  if (cell == CellKind::lstm) return 4;
  return cell == CellKind::gru ? 3 : 1;
}

bool Recurrence::Form::is_faster_than_loop() const {
  constexpr std::int64_t most_steps = 8192;
  constexpr double most_multiplications = 1 << 26;
  // Of floats, in the smallest binding.
  constexpr double most_elements = 1 << 25;
  const double sums = static_cast<double>(batch) * static_cast<double>(directions * gates() * units);
  const auto weights = static_cast<double>(directions * (gates() * units + 1) * units);
  return steps > 1 && steps <= most_steps && sums > 0 && sums * static_cast<double>(units) <= most_multiplications &&
         std::max(sums * static_cast<double>(std::max<std::int64_t>(steps, 4)), weights) <= most_elements;
}

std::string Recurrence::describe() const {
  constexpr std::array names{"tanh", "relu", "GRU", "LSTM"};
  return formatted("recurrence {} {}x{}x{}x{}{}{}", names.at(static_cast<std::size_t>(form_.cell)), form_.steps,
                   form_.batch, form_.directions, form_.units, form_.reverse ? " reverse" : "",
                   form_.clip ? formatted(" clip {}", *form_.clip) : "");
}

std::vector<Tensor> Recurrence::evaluate(const Operation& operation, std::span<const Tensor> inputs) const {
  const std::int64_t units = form_.units;
  const std::int64_t sums = form_.gates() * units;
  const Reals projected = reals_of(inputs[0]);
  const Reals all_weights = reals_of(inputs[1]);
  Reals states = reals_of(inputs[2]);
  const Integers lengths = inputs.size() > 3 ? integers_of(inputs[3]) : Integers::Constant(form_.batch, form_.steps);
  Reals y = Reals::Zero(operation.outputs[0].count());
  const std::int64_t rows = all_weights.size() / form_.directions / units;
  for (std::int64_t line = 0; line < form_.directions * form_.batch; ++line) {
    const std::int64_t direction = line / form_.batch;
    const std::int64_t sequence = line % form_.batch;
    const Eigen::Map<const Eigen::MatrixXd> transposed(&all_weights[direction * rows * units], units, rows);
    const std::int64_t cell_at = ((form_.states() - 1) * form_.directions * form_.batch + line) * units;
    Reals hidden = states.segment(line * units, units);
    Reals cell = states.segment(cell_at, units);
    for (std::int64_t step = 0; step < form_.steps; ++step) {
      const std::int64_t time = form_.reverse || direction == 1 ? form_.steps - 1 - step : step;
      if (time >= lengths[sequence]) continue;
      const std::int64_t at = (time * form_.batch + sequence) * form_.directions + direction;
      advance_cell(form_, projected.segment(at * sums, sums), transposed.transpose() * hidden.matrix(),
                   transposed.col(rows - 1), hidden, cell);
      y.segment(at * units, units) = hidden;
    }
    states.segment(cell_at, units) = cell;
    states.segment(line * units, units) = hidden;
  }
  const DataType type = operation.outputs[0].type;
  return {make_tensor(type, operation.outputs[0].shape, y), make_tensor(type, operation.outputs[1].shape, states)};
}

void Recurrence::encode(Encoder& encoder, const Operation& operation) const {
  const Value& projected = operation.inputs[0];
  const Value& weights = operation.inputs[1];
  const Value& y = operation.outputs[0];
  const std::int64_t lanes = lanes_for(form_.units, bits_of(encoder.tensor(weights).storage) <= 16 ? 8 : 4);
  const RecurrenceTiling tiling(form_, encoder.capabilities(), lanes);

  // The states alternate between two places, in fp32. The lengths lie behind them, to need no binding of their own.
  const Sizes& state_shape = operation.outputs[1].shape;
  const Size state_count = element_count(state_shape);
  const Value scratch = encoder.scratch(DataType::float32, {2 * state_count + form_.batch});
  const auto states = [&](std::int64_t dispatch) {
    return reshape_view(slice(scratch, 0, dispatch % 2 * state_count, state_count), state_shape).value();
  };
  const Value lengths = slice(scratch, 0, 2 * state_count, form_.batch);
  encode_copy(encoder, operation.inputs[2], states(0));
  if (operation.inputs.size() > 3) {
    Operation to_floats{.outputs = {lengths}};
    const std::size_t length = to_floats.epilogue.add({.function = Function::result, .type = operation.inputs[3].type});
    to_floats.epilogue.add({.function = Function::cast, .arguments = {length}});
    encode_copy(encoder, operation.inputs[3], to_floats);
  }

  const std::int64_t dispatches = divide_up(form_.steps, tiling.steps);
  for (std::int64_t dispatch = 0; dispatch < dispatches; ++dispatch) {
    const std::int64_t first = dispatch * tiling.steps;
    const std::int64_t count = std::min(tiling.steps, form_.steps - first);
    Kernel kernel = encoder.kernel("recurrence.comp");
    kernel.read("projected", projected, {form_.steps, form_.batch, form_.directions, form_.gates(), form_.units});
    kernel.read("weights", weights, weights.shape, lanes);
    kernel.read("before", states(dispatch), state_shape);
    kernel.read("before_word", states(dispatch), state_shape, lanes);
    if (operation.inputs.size() > 3) kernel.read("lengths", lengths, lengths.shape);
    kernel.write("after", states(dispatch + 1), state_shape);
    kernel.write("target", y, {form_.steps, form_.batch, form_.directions, form_.units});
    for (const Value& x : {projected, y}) kernel.count_unread(x, x.count() / form_.steps * (form_.steps - count));
    kernel.count_arithmetic(2 * static_cast<double>(projected.count() / form_.steps * count * form_.units));
    kernel.define("CELL", static_cast<std::int64_t>(form_.cell));
    kernel.define("UNITS", form_.units);
    kernel.define("SEQUENCES", tiling.sequences);
    kernel.define("ROW_GROUP_SIZE", tiling.row_group);
    kernel.define_flag("RESIDENT", tiling.resident);
    kernel.define_flag("REVERSE", form_.reverse);
    if (form_.clip) kernel.pass_real("CLIP", *form_.clip);
    kernel.pass("STEPS", form_.steps);
    kernel.pass("BATCH", form_.batch);
    kernel.pass("LINES", tiling.lines);
    kernel.pass("FIRST_STEP", first);
    kernel.pass("END_STEP", first + count);
    if (encoder.capabilities().subgroup_size != 0) kernel.use_subgroups();
    encoder.dispatch(std::move(kernel), tiling.threads, tiling.workgroups, tiling.resident ? "resident" : "one step");
  }
  encode_copy(encoder, states(dispatches), operation.outputs[1]);
}

}  // namespace hekla
