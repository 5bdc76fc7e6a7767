#include "hekla/session.hpp"

#include <algorithm>
#include <mutex>

#include "backend/execution/host_tensor.hpp"
#include "backend/session/inputs.hpp"
#include "backend/session/runner.hpp"
#include "ops/builtin.hpp"

namespace hekla {
namespace {

/// The caller's bytes may change or go.
Tensor owned(const Tensor& x) {
  return Tensor::of(x.type(), x.shape(), std::vector(x.bytes().begin(), x.bytes().end()));
}

std::size_t index_of(std::string_view name, std::span<const TensorInfo> declared, std::string_view role) {
  const auto found = std::ranges::find(declared, name, &TensorInfo::name);
  if (found == declared.end()) fail("the model has no {} \"{}\"", role, name);
  return found - declared.begin();
}

bool can_agree(const TensorInfo& a, const TensorInfo& b) {
  const auto fits = [](const Dimension& x, const Dimension& y) { return x.size < 0 || y.size < 0 || x.size == y.size; };
  return a.type == b.type && (!a.shape || !b.shape || std::ranges::equal(*a.shape, *b.shape, fits));
}

}  // namespace

struct Session::Parts {
  std::shared_ptr<const Graph> graph;
  Registry registry;
  std::optional<Runner> runner;  ///< Absent on the reference.
  std::vector<Link> links;
  Tensors initial_state;
  Chance reference_chance;
  std::vector<Tensor> reference_state;
  std::mutex mutex;

  [[nodiscard]] const std::string& input_name(std::size_t link) const { return graph->inputs[links[link].input].name; }

  void set_state(std::size_t link, const Tensor& value) {
    if (runner) {
      runner->state().set(link, value);
    } else {
      reference_state[link] = value;
    }
  }

  std::vector<Tensor> run_on_reference(std::vector<Tensor> inputs) {
    for (std::size_t link = 0; link < links.size(); ++link) inputs[links[link].input] = reference_state[link];
    std::vector<Tensor> results = run_reference(*graph, registry, inputs, reference_chance.next());
    for (std::size_t link = 0; link < links.size(); ++link) reference_state[link] = results[links[link].output];
    return results;
  }
};

Session::Session(const Model& model, const Device& device, SessionOptions options)
    : parts_(std::make_unique<Parts>(ModelAccess::graph(model), builtin_registry(options.operators))) {
  parts_->registry.check(*parts_->graph);
  if (const std::optional<Gpu>& gpu = DeviceAccess::gpu(device)) {
    parts_->runner.emplace(*parts_->graph, parts_->registry, *gpu, std::move(options));
  }
}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Tensors Session::run(const Tensors& inputs) {
  const Graph& graph = *parts_->graph;
  const std::scoped_lock lock(parts_->mutex);
  const std::vector<Link>& links = parts_->links;
  const std::vector<Tensor> accepted = accept_inputs(graph.inputs, inputs, parts_->initial_state);
  for (std::size_t link = 0; link < links.size(); ++link) {
    if (inputs.contains(parts_->input_name(link))) parts_->set_state(link, owned(accepted[links[link].input]));
  }
  const std::vector<Tensor> results =
      parts_->runner ? parts_->runner->run(accepted) : parts_->run_on_reference(accepted);
  Tensors outputs;
  for (std::size_t index = 0; index < results.size(); ++index) {
    if (std::ranges::count(links, index, &Link::output) > 0) continue;
    outputs[graph.outputs[index].name] = convert(results[index], graph.outputs[index].type);
  }
  return outputs;
}

void Session::bind(std::string_view output, std::string_view input, const Tensor& initial) {
  const Graph& graph = *parts_->graph;
  const Link link{.input = index_of(input, graph.inputs, "input"), .output = index_of(output, graph.outputs, "output")};
  if (!can_agree(graph.inputs[link.input], graph.outputs[link.output])) {
    fail(R"(output "{}" cannot be bound to input "{}": their types or shapes differ)", output, input);
  }
  const Tensor value = owned(accept_input(graph.inputs[link.input], initial));
  const std::scoped_lock lock(parts_->mutex);
  for (const Link& other : parts_->links) {
    if (other.input == link.input || other.output == link.output) {
      fail(R"(output "{}" is bound to input "{}" already)", graph.outputs[other.output].name,
           graph.inputs[other.input].name);
    }
  }
  if (parts_->runner) {
    parts_->runner->bind(link, value);
  } else {
    parts_->reference_state.push_back(value);
  }
  parts_->links.push_back(link);
  parts_->initial_state.emplace(input, value);
}

void Session::reset_state() {
  const std::scoped_lock lock(parts_->mutex);
  for (std::size_t link = 0; link < parts_->links.size(); ++link) {
    parts_->set_state(link, parts_->initial_state.at(parts_->input_name(link)));
  }
}

Tensors Session::state() const {
  const std::scoped_lock lock(parts_->mutex);
  Tensors state;
  for (std::size_t link = 0; link < parts_->links.size(); ++link) {
    state[parts_->input_name(link)] =
        parts_->runner ? parts_->runner->state().read(link) : parts_->reference_state[link];
  }
  return state;
}

MappedTensor Session::allocate(DataType type, Shape shape) {
  const std::size_t size = element_count(shape) * size_of(type);
  if (!parts_->runner) {
    const auto owner = std::make_shared<std::vector<std::byte>>(size);
    return {*owner, Tensor(type, std::move(shape), *owner, owner)};
  }
  const std::scoped_lock lock(parts_->mutex);
  const std::shared_ptr<const vulkan::Range> owner = parts_->runner->map(size);
  std::ranges::fill(owner->mapped(), std::byte{0});
  return {owner->mapped(), Tensor(type, std::move(shape), owner->mapped(), owner)};
}

RunStatistics Session::statistics() const {
  const std::scoped_lock lock(parts_->mutex);
  const std::optional<Runner>& runner = parts_->runner;
  return runner ? runner->statistics() : RunStatistics{};
}

}  // namespace hekla
