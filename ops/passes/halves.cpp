// Passes for the two halves of one tensor that meet in an elementwise operation.

#include <algorithm>

#include "ops/elementwise/elementwise.hpp"
#include "ops/matmul/matmul.hpp"
#include "ops/passes/match.hpp"
#include "ops/passes/passes.hpp"
#include "ops/raster/raster.hpp"

namespace hekla {
namespace {

/// The tensor that `x` shows, or that it is a function of.
TensorId tensor_behind(const Program& program, const Value& x) {
  const Operation* const producer = whole_producer(program, x);
  const bool unary =
      producer != nullptr && producer->as<Elementwise>() != nullptr && producer->epilogue.operands.size() == 1;
  return unary ? producer->epilogue.operands[0].tensor : x.tensor;
}

Value doubled(const Value& x, std::int64_t axis, Size stride) {
  Value y = unsqueeze(x, axis);
  y.shape[axis] = 2;
  y.strides[axis] = stride;
  return y;
}

/// Makes one selection of the two copies that write a tensor, if they take equal parts of one other.
void join_copies(Program& program, TensorId tensor) {
  auto& producers = program.slot(tensor).producers;
  if (producers.size() != 2 || program.slot(tensor).is_folded()) return;
  Operation& first = program.operation(producers[0]);
  const Operation& second = program.operation(producers[1]);
  const auto is_copy = [](const Operation& part) {
    return part.as<Raster>() != nullptr && part.epilogue.terms.empty();
  };
  if (!is_copy(first) || !is_copy(second)) return;
  const Value to = first.outputs[0];
  if (!always_equal(to.shape, second.outputs[0].shape) || !always_equal(to.strides, second.outputs[0].strides) ||
      tensor_behind(program, first.inputs[0]) != tensor_behind(program, second.inputs[0]))
    return;
  for (std::int64_t axis = to.rank(); axis >= 0; --axis) {
    const Value whole = doubled(to, axis, second.outputs[0].offset - to.offset);
    if (!program.is_whole(whole)) continue;
    const Value is_first =
        broadcast(ending_at(Builder(program).constant(Shape{1, 0}, DataType::boolean), whole, axis), whole.shape);
    Expression choice;
    const SmallVector<std::size_t, 3> arguments{choice.read(is_first), choice.read(doubled(first.inputs[0], axis, 0)),
                                                choice.read(doubled(second.inputs[0], axis, 0))};
    choice.add({.function = Function::select, .type = to.type, .arguments = arguments});
    first = {.primitive = std::make_shared<Elementwise>(),
             .outputs = {whole},
             .epilogue = std::move(choice),
             .sources = first.sources};
    producers.pop_back();
    return;
  }
}

/// The part of a matmul that makes the columns which `x` shows, if it shows half of them in all rows.
std::optional<Operation> half_of_columns(const Operation& matmul, const Value& x) {
  MatmulSize size = matmul.as<MatMul>()->size();
  const Size half = size.n / 2;
  const Value all = dense_view(x.tensor, x.type, {size.m, size.n});
  const Size first = always_equal(x.offset, 0) ? Size(0) : half;
  const std::optional<Value> weights = reshape_view(matmul.inputs[1], {size.n, size.k});
  if (!weights || half * 2 != size.n || !same_elements(x, slice(all, 1, first, half))) return std::nullopt;
  Operation part = matmul;
  part.inputs[1] = slice(*weights, 0, first, half);
  for (Value& operand : part.epilogue.operands) {
    const std::optional<Value> matrix = reshape_view(operand, all.shape);
    if (!matrix) return std::nullopt;
    operand = slice(*matrix, 1, first, half);
  }
  size.n = half;
  part.primitive = std::make_shared<MatMul>(size);
  return part;
}

/// Does nothing unless the two operands of `gating` are the halves of a large matmul's columns.
void split_matmul(Program& program, Operation& gating, const Capabilities& capabilities) {
  // Below this, two matmuls of half the size fill the device worse than they save.
  constexpr std::int64_t least_elements_a_core = 16384;
  const Values& halves = gating.epilogue.operands;
  const Operation* const matmul = program.producer(halves[0]);
  if (matmul == nullptr || matmul->as<MatMul>() == nullptr || matmul->as<MatMul>()->size().batch != 1 ||
      !program.is_known(matmul->inputs[1]) ||
      halves[0].count().upper_bound() < least_elements_a_core * capabilities.compute_units)
    return;
  std::optional<Operation> first = half_of_columns(*matmul, halves[0]);
  std::optional<Operation> second = half_of_columns(*matmul, halves[1]);
  if (!first || !second) return;
  first->outputs = {program.add_tensor(halves[0].type, halves[0].shape)};
  Expression rest = gating.epilogue;
  rest.operands[0] = first->outputs[0];
  if (second->epilogue.terms.empty()) second->epilogue.add({.function = Function::result, .type = halves[1].type});
  second->epilogue.append(rest, halves[1].tensor, second->epilogue.terms.size() - 1);
  second->outputs = gating.outputs;
  if (!fits_bindings(program, *second, capabilities)) return;
  add_sources(*second, gating);
  program.add(*std::move(first));
  gating = *std::move(second);
}

}  // namespace

void join_halves(Program& program, const Capabilities& /*capabilities*/) {
  const std::vector<int> uses = program.use_counts();
  for (const std::size_t index : program.live_operations()) {
    const Operation& operation = program.operation(index);
    if (operation.as<Elementwise>() == nullptr) continue;
    for (const Value& x : operation.epilogue.operands) {
      if (uses[x.tensor] == 1) join_copies(program, x.tensor);
    }
  }
}

void split_gated_matmuls(Program& program, const Capabilities& capabilities) {
  const std::vector<int> uses = program.use_counts();
  for (const std::size_t index : program.live_operations()) {
    Operation& operation = program.operation(index);
    const Values& operands = operation.epilogue.operands;
    if (operation.as<Elementwise>() != nullptr && operands.size() == 2 && operands[0].tensor == operands[1].tensor &&
        uses[operands[0].tensor] == 2)
      split_matmul(program, operation, capabilities);
  }
}

}  // namespace hekla
