#include "ops/control/loop_edges.hpp"

#include <algorithm>

#include "backend/base/formatted.hpp"
#include "ops/elementwise/elementwise.hpp"
#include "ops/raster/raster.hpp"

namespace hekla {
namespace {

/// Runs shaders/iteration.comp in each iteration, with counters that are cleared before the first.
void dispatch_each_iteration(Encoder& encoder, LoopId loop, Kernel kernel, std::int64_t items, bool keep) {
  constexpr std::int64_t threads = 64;
  const std::int64_t workgroups = divide_up(items, threads);
  const Value counters = encoder.scratch(DataType::uint32, {workgroups});
  Kernel clear = encoder.kernel("clear.comp");
  clear.write("target", counters, counters.shape);
  encoder.move_to(encoder.repetition(loop).parent);
  encoder.dispatch_items(std::move(clear), workgroups);

  kernel.write("counters", counters, counters.shape);
  kernel.follow(counters);
  kernel.define_flag("KEEP", keep);
  kernel.pass("ITEMS", items);
  encoder.move_to(loop);
  encoder.dispatch(std::move(kernel), threads, workgroups, keep ? "keeping a row" : "");
}

void encode_keep(Encoder& encoder, LoopId loop, const Value& row, const Value& table) {
  const std::int64_t lanes = streaming_lanes(encoder, {.outputs = {table}}, row.count());
  Kernel kernel = encoder.kernel("iteration.comp");
  kernel.read("row", row, {row.count()}, lanes);
  kernel.write("table", table, {table.size(0), row.count()}, lanes);
  dispatch_each_iteration(encoder, loop, std::move(kernel), row.count() / lanes, true);
}

}  // namespace

std::string Enter::describe() const { return formatted("state {} of loop {}", number_, loop()); }

void Enter::encode(Encoder& encoder, const Operation& operation) const {
  encode_copy(encoder, operation.inputs[0], operation.outputs[0]);
}

std::string Fetch::describe() const { return formatted("row for loop {}", loop()); }

void Fetch::encode(Encoder& encoder, const Operation& operation) const {
  const Value& table = operation.inputs[0];
  const std::int64_t count = operation.outputs[0].count();
  const std::int64_t lanes = streaming_lanes(encoder, operation, count);
  Kernel kernel = encoder.kernel("iteration.comp");
  kernel.read("table", table, {table.size(0), count}, lanes);
  kernel.result(operation, {count}, lanes);
  dispatch_each_iteration(encoder, loop(), std::move(kernel), count / lanes, false);
}

std::string Leave::describe() const { return formatted("loop {} of {} iterations", loop(), iterations_); }

void Leave::encode(Encoder& encoder, const Operation& operation) const {
  const LeavingInputs inputs(operation);
  encoder.move_to(loop());
  for (std::size_t index = 0; index < inputs.states.size(); ++index) {
    const Value& state = inputs.states[index];
    Value next = inputs.nexts[index];
    if (same_elements(next, state)) continue;
    if (std::ranges::count(inputs.states, next.tensor, &Value::tensor) > 0 || !encoder.can_swap(state, next)) {
      next = encoder.twin(state);
      encode_copy(encoder, inputs.nexts[index], next);
    }
    encoder.swap_each_iteration(state, next);
  }
  for (std::size_t index = lasts(); index < operation.outputs.size(); ++index) {
    encode_keep(encoder, loop(), inputs.results[index], operation.outputs[index]);
  }
  encoder.move_to(encoder.repetition(loop()).parent);
  for (std::size_t index = 0; index < lasts(); ++index) {
    encode_copy(encoder, after_iterations(encoder, inputs.results[index]), operation.outputs[index]);
  }
}

Value Leave::after_iterations(const Encoder& encoder, Value x) const {
  if (iterations_ % 2 != 0) return x;
  for (const auto& [state, next] : encoder.repetition(loop()).swaps) {
    if (x.tensor != state && x.tensor != next) continue;
    x.tensor = x.tensor == state ? next : state;
    break;
  }
  return x;
}

}  // namespace hekla
