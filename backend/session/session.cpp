#include "hekla/session.hpp"

#include <algorithm>
#include <mutex>

#include "backend/execution/host_tensor.hpp"
#include "backend/session/inputs.hpp"
#include "backend/session/runner.hpp"
#include "ops/builtin.hpp"

namespace hekla {

struct Session::State {
  std::shared_ptr<const Graph> graph;
  Registry registry;
  std::optional<Runner> runner;  ///< Absent on the reference.
  Chance reference_chance;
  std::mutex mutex;
};

Session::Session(const Model& model, const Device& device, SessionOptions options)
    : state_(std::make_unique<State>(ModelAccess::graph(model), builtin_registry())) {
  state_->registry.check(*state_->graph);
  if (const std::optional<Gpu>& gpu = DeviceAccess::gpu(device)) {
    state_->runner.emplace(*state_->graph, state_->registry, *gpu, std::move(options));
  }
}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Tensors Session::run(const Tensors& inputs) {
  const Graph& graph = *state_->graph;
  const std::vector<Tensor> accepted = accept_inputs(graph.inputs, inputs);
  const std::scoped_lock lock(state_->mutex);
  std::optional<Runner>& runner = state_->runner;
  const std::vector<Tensor> results =
      runner ? runner->run(accepted)
             : run_reference(graph, state_->registry, accepted, state_->reference_chance.next());
  Tensors outputs;
  for (std::size_t index = 0; index < results.size(); ++index) {
    outputs[graph.outputs[index].name] = convert(results[index], graph.outputs[index].type);
  }
  return outputs;
}

MappedTensor Session::allocate(DataType type, Shape shape) {
  const std::size_t size = element_count(shape) * size_of(type);
  if (!state_->runner) {
    const auto owner = std::make_shared<std::vector<std::byte>>(size);
    return {*owner, Tensor(type, std::move(shape), *owner, owner)};
  }
  const std::scoped_lock lock(state_->mutex);
  const std::shared_ptr<const vulkan::Range> owner = state_->runner->map(size);
  std::ranges::fill(owner->mapped(), std::byte{0});
  return {owner->mapped(), Tensor(type, std::move(shape), owner->mapped(), owner)};
}

RunStatistics Session::statistics() const {
  const std::scoped_lock lock(state_->mutex);
  const std::optional<Runner>& runner = state_->runner;
  return runner ? runner->statistics() : RunStatistics{};
}

}  // namespace hekla
