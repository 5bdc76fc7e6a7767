#include "test/harness.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#include <iostream>
#include <random>
#include <set>

#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "backend/plan/lowering.hpp"
#include "ops/builtin.hpp"
#include "ops/raster/raster.hpp"
#include "runtime/reference.hpp"
#include "test/shipped.hpp"

namespace hekla::test {
namespace {

constexpr double fp32_tolerance = 2e-5;
constexpr double fp16_tolerance = 5e-3;

std::mt19937& generator() {
  static std::mt19937 shared;  // NOLINT(bugprone-random-generator-seed): every run must see the same numbers.
  return shared;
}

std::map<Limits, Gpu>& opened() {
  static std::map<Limits, Gpu> devices;
  return devices;
}

/// Gives each test the same numbers in any order, and closes the device before the drivers' libraries go.
class Lifecycle : public Catch::EventListenerBase {
 public:
  using EventListenerBase::EventListenerBase;
  void testCaseStarting(const Catch::TestCaseInfo& /*test*/) override { generator().seed(); }  // NOLINT(bugprone-*)
  void testRunEnded(const Catch::TestRunStats& /*statistics*/) override { opened().clear(); }
};

template <class Distribution>
Input drawn(const Shape& shape, DataType type, Distribution distribution) {
  Reals elements(element_count(shape));
  for (double& element : elements) element = distribution(generator());
  return {.tensor = convert(make_tensor(is_float(type) ? DataType::float16 : type, shape, elements), type)};
}

struct Tier {
  Gpu device;
  Storage storage = Storage::buffer;
};

/// The device as it is and without its cooperative matrices; with images, and parameters in a uniform buffer; and as
/// the weakest that Vulkan allows.
std::map<std::string, Tier> tiers_of(const Gpu& device) {
  const Capabilities& offered = device.capabilities;
  std::map<std::string, Tier> tiers{
      {"scalar", {device}}, {"image", {device, Storage::image}}, {"minimum", {gpu(Limits::minimum)}}};
  tiers.at("scalar").device.capabilities.matrices.clear();
  tiers.at("image").device.capabilities.push_constant_bytes = 0;
  // A test may ask for even less, to reach a limit with small tensors.
  Capabilities& least = tiers.at("minimum").device.capabilities;
  least.storage_range = std::min(least.storage_range, offered.storage_range);
  if (offered.half_matrix()) tiers.emplace("cooperative", Tier{device});
  return tiers;
}

/// A copy that the precision analysis takes for a matmul, so that what lies between two of them may be halves.
class Passage final : public Primitive {
 public:
  [[nodiscard]] std::string describe() const override { return copy_.describe(); }
  [[nodiscard]] InputUse use_of(std::size_t /*input*/) const override { return InputUse::multiplied; }
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation,
                                             std::span<const Tensor> inputs) const override {
    return copy_.evaluate(operation, inputs);
  }
  void encode(Encoder& encoder, const Operation& operation) const override { copy_.encode(encoder, operation); }
  [[nodiscard]] std::vector<SplitAxis> split_axes(const Operation& operation) const override {
    return copy_.split_axes(operation);
  }

 private:
  Raster copy_;
};

/// A node alone has no activation, so this pass gives every operation operands and results that are.
void copy_around(Program& program, const Capabilities& /*capabilities*/) {
  const std::vector<std::size_t> live = program.live_operations();
  const auto copy = [&](const Value& from, TensorId to, const Shape& shape) {
    program.add(
        {.primitive = std::make_shared<Passage>(), .inputs = {from}, .outputs = {dense_view(to, from.type, shape)}});
  };
  std::map<TensorId, TensorId> copies;
  for (const Value& x : program.inputs) {
    if (!is_float(x.type) || program.slot(x.tensor).is_folded()) continue;
    const Value y = program.add_tensor(x.type, x.shape);
    copy(x, copies[x.tensor] = y.tensor, x.shape);
  }
  for (const std::size_t index : live) {
    Operation& operation = program.operation(index);
    for (std::vector<Value>* const reads : {&operation.inputs, &operation.epilogue.operands}) {
      for (Value& x : *reads) x.tensor = copies.contains(x.tensor) ? copies[x.tensor] : x.tensor;
    }
  }
  for (Value& y : program.outputs) {
    if (!is_float(y.type) || program.slot(y.tensor).is_folded()) continue;
    const Value last = program.add_tensor(y.type, y.shape);
    copy(y, last.tensor, y.shape);
    y = last;
  }
}

const Registry& registry_for(Storage storage) {
  static const Registry copying = [] {
    Registry all = builtin_registry();
    all.add(copy_around);
    return all;
  }();
  return storage == Storage::image ? copying : registry();
}

void add_reads(const Graph& graph, std::set<std::string>& names) {
  for (const Node& node : graph.nodes) {
    names.insert(node.inputs.begin(), node.inputs.end());
    for (const Graph* const subgraph : subgraphs(node)) add_reads(*subgraph, names);
  }
}

std::string describe(const Graph& graph, std::span<const Tensor> inputs) {
  std::string text;
  for (const Node& node : graph.nodes) text += node.op + " ";
  for (const Tensor& input : inputs) text += formatted("{}{} ", name_of(input.type()), to_string(input.shape()));
  return text;
}

/// Without the barriers that only validation needs, a run must give what the `validated` one `got`.
void check_as_shipped(const Context& validated, const Graph& graph, const SessionOptions& options,
                      std::span<const Tensor> inputs, std::span<const Tensor> got) {
  if (std::ranges::none_of(validated.plans(), [](const Plan* plan) { return validation_adds_barriers(*plan); })) return;
  INFO("without validation");
  Gpu device = shipped_gpu();
  device.capabilities = validated.model()->gpu().capabilities;
  const std::vector<Tensor> shipped = Context(graph, registry(), device, options).run(inputs);
  check_close(shipped, got, 0);
}

std::vector<Tensor> compare(const Network& network, const Gpu& device, std::initializer_list<Precision> precisions) {
  const Graph graph = network.graph();
  INFO(describe(graph, network.inputs()));
  std::vector<Tensor> wanted = run_reference(graph, registry(), network.inputs());
  for (const auto& [tier, restricted] : tiers_of(device)) {
    for (const Precision precision : precisions) {
      INFO(tier << " tier in " << (precision == Precision::fp16 ? "fp16" : "fp32"));
      // Without halves, the cooperative tier is the scalar one again.
      if (tier == "cooperative" && precision == Precision::fp32) continue;
      const SessionOptions options{.precision = precision, .storage = restricted.storage};
      Context context(graph, registry_for(restricted.storage), restricted.device, options);
      const std::vector<Tensor> got = context.run(network.inputs());
      if (tier == "scalar") check_as_shipped(context, graph, options, network.inputs(), got);
      for (std::size_t index = 0; index < wanted.size(); ++index) {
        const bool narrow = precision == Precision::fp16 || bits_of(wanted[index].type()) == 16;
        const double tolerance = wanted[index].type() == DataType::bfloat16 ? 4 * fp16_tolerance : fp16_tolerance;
        check_close(convert(got[index], wanted[index].type()), wanted[index], narrow ? tolerance : fp32_tolerance);
      }
    }
  }
  return wanted;
}

}  // namespace

Input random(const Shape& shape, DataType type) {
  if (is_float(type)) return drawn(shape, type, std::normal_distribution<double>());
  return between(is_signed_integer(type) ? -100 : 0, type == DataType::boolean ? 2 : 101, shape, type);
}

Input between(double low, double high, const Shape& shape, DataType type) {
  if (is_float(type)) return drawn(shape, type, std::uniform_real_distribution(low, high));
  return drawn(shape, type, std::uniform_int_distribution(static_cast<int>(low), static_cast<int>(high) - 1));
}

Input values(const Shape& shape, const std::vector<double>& elements, DataType type) {
  return {.tensor = make_tensor(type, shape, Reals(Reals::Map(elements.data(), std::ssize(elements))))};
}

Input weight(Input input) { return {.tensor = std::move(input.tensor), .constant = true}; }
Input list(const Shape& elements) {
  return weight({Tensor::of(DataType::int64, {std::ssize(elements)}, std::vector<std::int64_t>(elements))});
}
Input number(double value, DataType type) { return weight(values({}, {value}, type)); }

std::string Network::add(const Input& input) {
  if (!input.tensor) return "";
  std::string name = formatted("given{}", graph_.inputs.size() + graph_.initializers.size());
  if (input.constant) {
    graph_.initializers[name] = *input.tensor;
  } else {
    graph_.inputs.push_back({.name = name, .type = input.tensor->type()});
    inputs_.push_back(*input.tensor);
  }
  return name;
}

std::string Network::add(std::string op, std::vector<std::string> inputs, Attributes attributes, int outputs) {
  std::string name = formatted("made{}", graph_.nodes.size());
  Node& node = graph_.nodes.emplace_back(name, "", std::move(op), opset_, std::move(inputs));
  node.attributes = std::move(attributes);
  if (const std::size_t dot = node.op.rfind('.'); dot != std::string::npos) {
    node.domain = node.op.substr(0, dot);
    node.op.erase(0, dot + 1);
    node.version = 1;
  }
  for (int index = 0; index < outputs; ++index)
    node.outputs.push_back(index == 0 ? name : formatted("{}.{}", name, index));
  return name;
}

Graph Network::graph() const {
  Graph graph = graph_;
  std::set<std::string> read;
  add_reads(graph, read);
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (!read.contains(name)) graph.outputs.push_back({.name = name});
    }
  }
  return graph;
}

Network single_node(std::string op, Attributes attributes, const std::vector<Input>& inputs, int outputs,
                    std::int64_t opset) {
  Network network(opset);
  std::vector<std::string> names;
  names.reserve(inputs.size());
  for (const Input& input : inputs) names.push_back(network.add(input));
  network.add(std::move(op), names, std::move(attributes), outputs);
  return network;
}

const Gpu& gpu(Limits limits) {
  if (!opened().contains(limits)) {
    const Gpu& device =
        opened().emplace(limits, *DeviceAccess::gpu(DeviceAccess::open({}, {.limits = limits}, true))).first->second;
    const DeviceInfo& info = device.device.info();
    if (limits == Limits::device) {
      std::cout << formatted("Testing on {} ({}), with subgroups of {} and {} cooperative matrices\n", info.name,
                             info.driver, device.capabilities.subgroup_size, info.cooperative_matrices ? "with" : "no");
    }
  }
  return opened().at(limits);
}

const Registry& registry() {
  static const Registry builtin = builtin_registry();
  return builtin;
}

void check(const Network& network, const Gpu& device) { compare(network, device, {Precision::fp32, Precision::fp16}); }

void check(std::string op, Attributes attributes, const std::vector<Input>& inputs, int outputs) {
  check(single_node(std::move(op), std::move(attributes), inputs, outputs));
}

void expect(const Network& network, const Input& expected) {
  check_close(compare(network, gpu(), {Precision::fp32})[0], *expected.tensor, fp32_tolerance);
}

void expect(std::string op, Attributes attributes, const std::vector<Input>& inputs, const Input& expected) {
  INFO(op);
  expect(single_node(std::move(op), std::move(attributes), inputs), expected);
}

std::string refusal(const Network& network) {
  const Graph graph = network.graph();
  try {
    Context(graph, registry(), gpu(), {}).run(network.inputs());
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

void check_close(const Tensor& got, const Tensor& wanted, double tolerance) {
  const std::string found = difference(got, wanted, tolerance);
  INFO(found);
  CHECK(found.empty());
}

void check_close(std::span<const Tensor> got, std::span<const Tensor> wanted, double tolerance) {
  REQUIRE(got.size() == wanted.size());
  for (std::size_t index = 0; index < wanted.size(); ++index) check_close(got[index], wanted[index], tolerance);
}

std::string difference(const Tensor& got, const Tensor& wanted, double tolerance) {
  if (got.type() != wanted.type() || got.shape() != wanted.shape()) {
    return formatted("{}{}, not {}{}", name_of(got.type()), to_string(got.shape()), name_of(wanted.type()),
                     to_string(wanted.shape()));
  }
  const Reals x = reals_of(got);
  const Reals y = reals_of(wanted);
  if (y.size() == 0) return "";
  const double typical = y.isFinite().select(y.abs(), 0).mean();
  Eigen::Array<bool, Eigen::Dynamic, 1> right = integers_of(got) == integers_of(wanted);
  if (is_float(got.type())) {
    right = x == y || (x.isNaN() && y.isNaN()) || (y.isFinite() && (x - y).abs() <= tolerance * (y.abs() + typical));
  }
  if (right.all()) return "";
  const auto first = std::ranges::find(right, false) - right.begin();
  return formatted("{} of {} differ; element {} is {}, not {}", y.size() - right.count(), y.size(), first, x[first],
                   y[first]);
}

Plan plan_of(const Network& network, const PlanOptions& options) {
  // Static, because a plan points to the nodes that it came from.
  static Graph graph;
  graph = network.graph();
  Program program;
  for (const Tensor& input : network.inputs()) program.add_input(input.type(), input.shape());
  program.outputs = lower(graph, program.inputs, registry(), program);
  return make_plan(program, registry(), options);
}

CATCH_REGISTER_LISTENER(Lifecycle)  // NOLINT(bugprone-throwing-static-initialization)

}  // namespace hekla::test
