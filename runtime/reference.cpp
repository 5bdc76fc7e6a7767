#include "runtime/reference.hpp"

#include "backend/plan/lowering.hpp"

namespace hekla {

std::vector<Tensor> run_reference(const Graph& graph, const Registry& registry, std::span<const Tensor> inputs,
                                  const Tensor& random_state, const std::function<void()>& checkpoint,
                                  const std::vector<bool>& wanted) {
  Program program;
  Lowering lowering(program);
  Wirings wirings;
  if (checkpoint) lowering.checkpoint = checkpoint;
  lowering.random_state = program.add_constant(random_state);
  Values given;
  for (const Tensor& input : inputs) given.push_back(program.add_constant(input));
  std::vector<Tensor> outputs;
  read_tensors(graph, [&] {
    outputs = program.evaluate(lower(graph, given, registry, lowering, wirings, wanted), checkpoint);
    // An output may be a view of an input, whose bytes the caller is free to reuse.
    for (Tensor& output : outputs) output = output.clone();
  });
  return outputs;
}

}  // namespace hekla
