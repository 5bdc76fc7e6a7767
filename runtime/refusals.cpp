// What can be told of a node or a graph before a device or an input is there.

#include "backend/graph/refusals.hpp"

#include "backend/graph/graph.hpp"
#include "backend/graph/graph_limits.hpp"
#include "backend/plan/lowering.hpp"
#include "ops/builtin.hpp"
#include "runtime/random_state.hpp"

namespace hekla {
namespace {

struct NeedsData : std::exception {};

const Registry& shared_registry() {
  static const Registry builtin = builtin_registry();
  return builtin;
}

std::string listed_refusals(const Graph& graph) {
  Refusals refusals;
  shared_registry().collect_refusals(graph, refusals);
  return refusals.empty() ? "" : refusals.text();
}

/// Lowers a graph, with some number for each size that it leaves open. It then sets `guessed`.
void try_lowering(const Graph& graph, bool& guessed) {
  constexpr std::int64_t guess = 2;
  Program program;
  Lowering lowering(program);
  Wirings wirings;
  lowering.random_state = program.add_constant(RandomState().next());
  lowering.ask = [](const Value& /*x*/) -> Tensor { throw NeedsData(); };
  lowering.run_loop = [](const LoopCall& /*call*/) -> Values { throw NeedsData(); };
  Values inputs;
  for (const TensorInfo& input : graph.inputs) {
    if (!input.shape) throw NeedsData();
    Shape shape;
    for (const Dimension& axis : *input.shape) {
      guessed = guessed || axis.size < 0;
      shape.push_back(axis.size < 0 ? guess : axis.size);
    }
    check_value_limits(shape);
    inputs.push_back(program.add_input(input.type, shape));
  }
  read_tensors(graph, [&] { lower(graph, inputs, shared_registry(), lowering, wirings); });
}

}  // namespace

std::string refusal_of(const Node& node) { return listed_refusals({.nodes = {node}}); }

std::string refusal_of(const Graph& graph) {
  if (std::string listed = listed_refusals(graph); !listed.empty()) return listed;
  bool guessed = false;
  try {
    verify(graph);
    try_lowering(graph, guessed);
  } catch (const NeedsData&) {
    return "";
  } catch (const Error& error) {
    // Any other error may be due to the guess.
    if (!guessed || error.cause() == Cause::unsupported) return error.what();
  }
  return "";
}

}  // namespace hekla
