#include "hekla/session.hpp"

#include <algorithm>
#include <utility>

#include "backend/execution/host_tensor.hpp"
#include "backend/graph/graph_limits.hpp"
#include "ops/builtin.hpp"
#include "runtime/inputs.hpp"
#include "runtime/reference.hpp"
#include "runtime/session_parts.hpp"

namespace hekla {
namespace {

bool can_agree(const TensorInfo& a, const TensorInfo& b) {
  const auto fits = [](const Dimension& x, const Dimension& y) { return x.size < 0 || y.size < 0 || x.size == y.size; };
  return (a.type == b.type || b.type == DataType::undefined) &&
         (!a.shape || !b.shape || std::ranges::equal(*a.shape, *b.shape, fits));
}

}  // namespace

std::unique_lock<std::mutex> Session::Parts::lock() {
  origin.check();
  return std::unique_lock(mutex);
}

const std::shared_ptr<const Graph>& Session::Parts::graph_for(const std::function<bool(const std::string&)>& is_given) {
  std::vector<std::string> names;
  for (const TensorInfo& input : graph->optional_inputs) {
    if (is_given(input.name)) names.push_back(input.name);
  }
  if (names.empty()) return graph;
  const std::scoped_lock lock(shared->variants_mutex);
  std::shared_ptr<const Graph>& variant = shared->variants[{graph, names}];
  if (!variant) variant = std::make_shared<const Graph>(with_inputs(*graph, names));
  return variant;
}

void Session::Parts::bind(const Link& link, const Tensor& value) {
  if (context) {
    context->bind(link, value);
  } else {
    reference_state.push_back(value);
  }
  links.push_back(link);
  initial_state.emplace(graph->inputs[link.input].name, value);
}

void Session::Parts::set_state(std::size_t link, const Tensor& value) {
  if (context) {
    context->state().set(link, value);
  } else {
    reference_state[link] = value;
  }
}

std::vector<Tensor> Session::Parts::run_on_reference(const Graph& variant, std::vector<Tensor> inputs,
                                                     const std::vector<bool>& wanted, const std::stop_token& stop) {
  for (std::size_t link = 0; link < links.size(); ++link) inputs[links[link].input] = reference_state[link];
  std::vector<Tensor> results = run_reference(
      variant, shared->registry, inputs, reference_random_state.next(),
      [&] { check_cancellation(stop, shared->is_interrupted); }, wanted);
  for (std::size_t link = 0; link < links.size(); ++link) {
    const Tensor& next = results[links[link].output];
    if (!is_placeholder(reference_state[link].shape(), next.shape())) reference_state[link] = next;
  }
  return results;
}

Tensors Session::Parts::run(const Tensors& inputs, const std::vector<std::string>* names, const std::stop_token& stop) {
  const auto held = lock();
  check_cancellation(stop, shared->is_interrupted);
  const Graph& variant = *graph_for([&](const std::string& name) { return inputs.contains(name); });
  if (context) context->use(variant);
  std::vector<bool> wanted(variant.outputs.size(), names == nullptr);
  for (const std::string& name : names == nullptr ? std::span<const std::string>() : *names) {
    const std::size_t output = index_of(name, variant.outputs, "output");
    if (std::ranges::count(links, output, &Link::output) > 0)
      fail("output \"{}\" is bound, and stays on the device", name);
    wanted[output] = true;
  }
  for (const Link& link : links) wanted[link.output] = true;
  const std::vector<Tensor> accepted = accept_inputs(variant.inputs, inputs, shared->precision, initial_state);
  for (std::size_t link = 0; link < links.size(); ++link) {
    if (inputs.contains(input_name(link))) set_state(link, accepted[links[link].input].clone());
  }
  const std::vector<Tensor> results =
      context ? context->run(accepted, stop, wanted) : run_on_reference(variant, accepted, wanted, stop);
  Tensors outputs;
  for (std::size_t index = 0; index < results.size(); ++index) {
    if (!wanted[index] || std::ranges::count(links, index, &Link::output) > 0) continue;
    outputs[graph->outputs[index].name] = with_declared_type(graph->outputs[index], results[index], "output");
  }
  return outputs;
}

Session::Session(const Model& model, const Device& device, SessionOptions options)
    : parts_(owned_by_process(
          new Parts{std::make_shared<SharedParts>(ModelAccess::graph(model), builtin_registry(options.operators),
                                                  options.precision, options.is_interrupted),
                    ModelAccess::graph(model)})) {
  if (options.submission_seconds && !(*options.submission_seconds > 0)) fail("a submission's time must be above zero");
  if (options.memory_limit == 0) fail("a memory limit must be above zero");
  parts_->shared->registry.check(*parts_->graph);
  if (const std::optional<Gpu>& gpu = DeviceAccess::gpu(device)) {
    parts_->context.emplace(*parts_->graph, parts_->shared->registry, *gpu, std::move(options));
  }
}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Session Session::clone() const {
  const auto lock = parts_->lock();
  Session other(owned_by_process(new Parts{parts_->shared, parts_->graph}));
  if (parts_->context) other.parts_->context.emplace(parts_->context->model(), *parts_->graph);
  for (std::size_t link = 0; link < parts_->links.size(); ++link) {
    other.parts_->bind(parts_->links[link], parts_->initial_state.at(parts_->input_name(link)));
  }
  return other;
}

Tensors Session::run(const Tensors& inputs, const std::stop_token& stop) { return parts_->run(inputs, nullptr, stop); }

Tensors Session::run(const Tensors& inputs, const std::vector<std::string>& outputs, const std::stop_token& stop) {
  return parts_->run(inputs, &outputs, stop);
}

std::future<Tensors> Session::start(Tensors inputs, std::stop_token stop) {
  // The promise is never kept: it wakes the next run as it is destroyed, however this one ends.
  const auto work = [](const std::shared_ptr<Parts>& parts, const Tensors& given, const std::stop_token& token,
                       const std::future<void>& earlier, std::promise<void>&& ended) {
    const std::promise<void> own = std::move(ended);
    if (earlier.valid()) earlier.wait();
    return parts->run(given, nullptr, token);
  };
  parts_->origin.check();
  std::promise<void> ended;
  const std::scoped_lock lock(parts_->start_mutex);
  std::future<void> earlier = std::exchange(parts_->last_started, ended.get_future());
  return std::async(std::launch::async, work, parts_, std::move(inputs), std::move(stop), std::move(earlier),
                    std::move(ended));
}

void Session::bind(std::string_view output, std::string_view input, const Tensor& initial) {
  const auto lock = parts_->lock();
  const std::shared_ptr<const Graph> variant =
      parts_->graph_for([&](const std::string& name) { return name == input; });
  const Graph& graph = *variant;
  const Link link{.input = index_of(input, graph.inputs, "input"), .output = index_of(output, graph.outputs, "output")};
  if (!can_agree(graph.inputs[link.input], graph.outputs[link.output])) {
    fail(R"(output "{}" cannot be bound to input "{}": their types or shapes differ)", output, input);
  }
  const Tensor value = accept_input(graph.inputs[link.input], initial, parts_->shared->precision).clone();
  for (const Link& other : parts_->links) {
    if (other.input == link.input || other.output == link.output) {
      fail(R"(output "{}" is bound to input "{}" already)", graph.outputs[other.output].name,
           graph.inputs[other.input].name);
    }
  }
  parts_->graph = variant;
  parts_->bind(link, value);
}

void Session::reset_state() {
  const auto lock = parts_->lock();
  for (std::size_t link = 0; link < parts_->links.size(); ++link) {
    parts_->set_state(link, parts_->initial_state.at(parts_->input_name(link)));
  }
}

Tensors Session::state() const {
  const auto lock = parts_->lock();
  Tensors state;
  for (std::size_t link = 0; link < parts_->links.size(); ++link) {
    state[parts_->input_name(link)] =
        parts_->context ? parts_->context->state().read(link) : parts_->reference_state[link];
  }
  return state;
}

MappedTensor Session::allocate(DataType type, std::vector<std::int64_t> shape) {
  check_value_limits(shape);
  const std::size_t size = size_of(type, element_count(shape));
  if (!parts_->context) {
    const auto owner = std::make_shared<std::vector<std::byte>>(size);
    return {*owner, Tensor(type, std::move(shape), *owner, owner)};
  }
  const auto lock = parts_->lock();
  const std::shared_ptr<const vulkan::Range> owner = parts_->context->map(size);
  std::ranges::fill(owner->mapped(), std::byte{0});
  return {owner->mapped(), Tensor(type, std::move(shape), owner->mapped(), owner)};
}

RunStatistics Session::statistics() const {
  const auto lock = parts_->lock();
  const std::optional<Context>& context = parts_->context;
  return context ? context->statistics() : RunStatistics{};
}

}  // namespace hekla
