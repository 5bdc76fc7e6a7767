// A .hekla file, through the loader, lowering and planning.

#include "backend/execution/host_tensor.hpp"
#include "backend/graph/graph_limits.hpp"
#include "backend/plan/lowering.hpp"
#include "backend/plan/plan.hpp"
#include "ops/builtin.hpp"
#include "test/fuzz/trial.hpp"

namespace hekla::fuzz {
namespace {

void load_and_plan(std::span<const std::byte> bytes) {
  static const Registry registry = builtin_registry();
  const Model model = Model::load(bytes);
  const Graph& graph = *ModelAccess::graph(model);
  registry.check(graph);

  Program program;
  for (const TensorInfo& input : graph.inputs) {
    Shape shape;
    for (const Dimension& axis : input.shape.value_or(std::vector<Dimension>(2)))
      shape.push_back(axis.size < 0 ? 2 : axis.size);
    check_value_limits(shape);
    program.add_input(input.type, shape);
  }
  Lowering lowering(program);
  Wirings wirings;
  lowering.random_state = program.add_input(DataType::uint32, {2});
  lowering.ask = [](const Value& x) { return make_tensor(x.type, x.shape, Integers(Integers::Zero(x.count()))); };
  program.outputs = lower(graph, std::span(program.inputs).first(graph.inputs.size()), registry, lowering, wirings);
  const bool odd = bytes.size() / 64 % 2 == 1;
  make_plan(program, registry,
            {.capabilities = {.graphics = true},
             .precision = odd ? Precision::fp16 : Precision::model,
             .storage = odd ? Storage::image : Storage::buffer,
             .submission_seconds = 0.5});
}

}  // namespace
}  // namespace hekla::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return hekla::fuzz::trial(data, size, hekla::fuzz::load_and_plan);
}
