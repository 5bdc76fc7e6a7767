#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "test/harness.hpp"

namespace hekla::test {
namespace {

using Catch::Matchers::ContainsSubstring;

ResidentTensor uploaded(const Device& device, const Tensor& x, std::uint64_t within = 0) {
  const std::uint64_t bytes = x.bytes().size();
  const DeviceMemory memory = DeviceMemory(device, within + bytes).part(within, bytes);
  memory.write(x.bytes());
  return {x.type(), x.shape(), memory};
}

Tensor downloaded(const ResidentTensor& x) {
  std::vector<std::byte> bytes(x.memory.size());
  x.memory.read(bytes);
  return Tensor::of(x.type, x.shape, std::move(bytes));
}

/// Each tensor lies after `within` other bytes, which decide the kind of its memory.
void check_resident_run(const Network& network, std::uint64_t within) {
  const Device device = DeviceAccess::wrap(gpu());
  const Model model = Model::from_graph(network.graph());
  Tensors on_host;
  ResidentTensors inputs;
  for (std::size_t index = 0; const TensorInfo& input : model.inputs()) {
    on_host[input.name] = network.inputs()[index++];
    inputs.emplace(input.name, uploaded(device, on_host[input.name], within));
  }
  const Tensors wanted = Session(model, Device::open("reference")).run(on_host);
  Session session(model, device);
  for (int run = 0; run < 2; ++run) {
    std::map<std::size_t, ResidentTensor> outputs;
    session.run_resident(inputs, [&](std::size_t output, DataType type, const std::vector<std::int64_t>& shape) {
      const std::uint64_t bytes = size_of(type, element_count(shape));
      const DeviceMemory memory = DeviceMemory(device, within + bytes).part(within, bytes);
      CHECK(outputs.emplace(output, ResidentTensor{type, shape, memory}).second);
      return memory;
    });
    REQUIRE(outputs.size() == wanted.size());
    for (const auto& [output, y] : outputs) check_close(downloaded(y), wanted.at(model.outputs()[output].name), 1e-5);
  }
}

}  // namespace

TEST_CASE("a run between device memories of each kind gives what the reference does", "[session]") {
  const std::uint64_t within = GENERATE(0, 1 << 16, 1 << 22);
  Network plain;
  const std::string x = plain.add(random({3, 4000}));
  const std::string sum = plain.add("Add", {x, plain.add(random({4000}))});
  plain.expose(sum);
  plain.add("Identity", {sum});
  plain.expose(x);
  plain.add("Shape", {x});
  plain.add("Neg", {plain.add(random({0, 2}))});
  check_resident_run(plain, within);

  Network asking;
  asking.add("NonZero", {asking.add("Reshape", {asking.add(values({6}, {0, 1, 0, 2, 3, 0})),
                                                asking.add(values({2}, {3, 2}, DataType::int64))})});
  check_resident_run(asking, within);
}

TEST_CASE("an output may take the memory of an input, in one submission", "[session]") {
  const Device device = DeviceAccess::wrap(gpu());
  const Network network = single_node("Transpose", {}, {random({200, 100})});
  const Model model = Model::from_graph(network.graph());
  Session session(model, device);
  ResidentTensor x = uploaded(device, network.inputs()[0]);
  for (int turn = 0; turn < 2; ++turn) {
    session.run_resident({{"given0", x}}, [&](const auto&...) { return x.memory; });
    std::ranges::reverse(x.shape);
  }
  CHECK(session.statistics().submits == 1);
  const ResidentTensor copy{x.type, x.shape, DeviceMemory(device, x.memory.size())};
  x.memory.copy_to(copy.memory);
  check_close(downloaded(copy), network.inputs()[0], 0);
}

TEST_CASE("device memory that does not fit is refused", "[session]") {
  const Device device = DeviceAccess::wrap(gpu());
  Session session(Model::from_graph(single_node("Neg", {}, {random({2})}).graph()), device);
  const DeviceMemory memory(device, 8);
  const auto run = [&](const ResidentTensor& x, const DeviceMemory& y) {
    session.run_resident({{"given0", x}}, [&](const auto&...) { return y; });
  };
  CHECK_THROWS_WITH(run({DataType::int32, {2}, memory}, memory), ContainsSubstring("it is int32, and the model takes"));
  CHECK_THROWS_WITH(run({DataType::float32, {3}, memory}, memory), ContainsSubstring("there are 12 bytes"));
  CHECK_THROWS_WITH(run({DataType::float32, {2}, memory}, memory.part(0, 4)), ContainsSubstring("output \"made0\""));
  CHECK_THROWS_WITH(run({DataType::float32, {2}, DeviceMemory(Device::open(), 8)}, memory),
                    ContainsSubstring("on another device"));
  CHECK_THROWS_WITH(memory.part(4, 5), ContainsSubstring("outside device memory of 8"));
  CHECK_THROWS_WITH(DeviceMemory(Device::open("reference"), 8), ContainsSubstring("has no device memory"));
}

}  // namespace hekla::test
