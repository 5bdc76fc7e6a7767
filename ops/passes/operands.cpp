#include <algorithm>
#include <cmath>

#include "ops/matmul/matmul.hpp"
#include "ops/passes/match.hpp"
#include "ops/passes/passes.hpp"
#include "ops/raster/raster.hpp"
#include "ops/regroup.hpp"

namespace hekla {
namespace {

/// What an operation's result is a multiple of.
struct Origin {
  Value source;
  double factor = 1;
};

std::optional<Origin> origin_of(const Operation& operation) {
  if (operation.as<Raster>() != nullptr && operation.epilogue.terms.empty()) {
    // A copy that gathers scattered elements into words is worth its dispatch.
    const Runs runs = runs_of(operation.inputs[0]);
    return runs.empty() || runs.back().stride == 1 ? std::optional(Origin{operation.inputs[0]}) : std::nullopt;
  }
  std::optional<Application> step = application_of(&operation);
  if (step && step->function == Function::mul && !step->first.value) std::swap(step->first, step->second);
  if (!step || !step->first.value || step->second.value || !std::isnormal(step->second.number)) return std::nullopt;
  if (step->function == Function::mul) return Origin{*step->first.value, step->second.number};
  if (step->function == Function::div) return Origin{*step->first.value, 1 / step->second.number};
  return std::nullopt;
}

/// Makes `x` a view of what it was copied or scaled from, and returns the factor that it has lost.
double look_through(const Program& program, std::span<const int> uses, Operation& matmul, Value& x) {
  double factor = 1;
  while (const Operation* const producer = uses[x.tensor] == 1 ? program.producer(x) : nullptr) {
    const std::optional<Origin> origin = origin_of(*producer);
    if (!origin) break;
    const std::optional<Value> view = seen_through(x, origin->source);
    if (!view) break;
    add_sources(matmul, *producer);
    factor *= origin->factor;
    x = *view;
  }
  return factor;
}

/// For a matmul with weights: looks through a copy that moves whole rows, unless its source can be written in its
/// place.
void look_through_rows(const Program& program, std::span<const int> uses, Operation& matmul) {
  Value& x = matmul.inputs[0];
  const std::optional<Value> source = uses[x.tensor] == 1 ? before_reshaping(program, x) : std::nullopt;
  if (!source || (uses[source->tensor] == 1 && program.producer(*source) != nullptr)) return;
  const MatmulSize& size = matmul.as<MatMul>()->size();
  const auto axes = runs_by_axis(*source, {size.batch, size.m, size.k});
  if (!axes || axes->back() != Runs{Run{size.k, 1}}) return;
  add_sources(matmul, *program.producer(x));
  x = *source;
}

}  // namespace

void look_through_operands(Program& program, const Capabilities& /*capabilities*/) {
  const std::vector<int> uses = program.use_counts();
  const auto is_constant = [&](const Value& x) { return program.slot(x.tensor).constant; };
  for (const std::size_t index : program.live_operations()) {
    Operation& matmul = program.operation(index);
    if (matmul.as<MatMul>() == nullptr || is_constant(matmul.inputs[0])) continue;
    if (is_constant(matmul.inputs[1])) {
      look_through_rows(program, uses, matmul);
      continue;
    }
    double factor = 1;
    for (Value& x : matmul.inputs) factor *= look_through(program, uses, matmul, x);
    if (factor == 1) continue;
    const DataType type = matmul.outputs[0].type;
    Expression& scaling = matmul.epilogue;
    const SmallVector<std::size_t, 3> arguments{
        scaling.add({.function = Function::result, .type = type}),
        scaling.add({.function = Function::literal, .type = type, .real = factor})};
    scaling.add({.function = Function::mul, .type = type, .arguments = arguments});
  }
}

}  // namespace hekla
