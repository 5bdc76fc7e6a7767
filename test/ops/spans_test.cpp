// Quantized weights on cooperative matrices, for few rows. A GPU runs every variant, and a CPU driver the first.

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "backend/execution/host_tensor.hpp"
#include "runtime/reference.hpp"
#include "test/ops/variants.hpp"

namespace hekla::test {
namespace {

using enum DataType;

void check_spans(const Network& network) {
  if (!gpu().capabilities.fragments) SKIP("the device has no cooperative matrices of a known layout");
  if (gpu().capabilities.registers.scarce) SKIP("the device has too few registers for spans");
  Gpu device = gpu();
  device.capabilities.unrolls = true;
  // A CPU's subgroups are small, so that each lane holds much.
  if (!gpu().capabilities.unrolls) device.capabilities.registers = {.core = 1 << 20, .thread = 1024};
  const Choice choice = choice_of(network, device.capabilities, Precision::fp16);
  std::vector<std::string> names = choice.variants;
  INFO(choice.task + ": " + names[choice.taken]);
  REQUIRE(names[choice.taken].starts_with("spans"));
  std::erase_if(names, [](const std::string& name) { return !name.starts_with("spans"); });
  if (!gpu().capabilities.unrolls) names.resize(1);
  const Graph graph = network.graph();
  const Tensor wanted = run_reference(graph, registry(), network.inputs())[0];
  for (const std::string& name : names) {
    INFO(name);
    device.capabilities = taking(device.capabilities, {{choice.task, name}});
    Context context(graph, registry(), device, {.precision = Precision::fp16});
    check_close(context.run(network.inputs())[0], wanted, 5e-3);
  }
}

struct Affine {
  DataType codes = uint4;
  std::int64_t group = 32;
  DataType scales = float16;
  double scale = 0.1;
  bool has_zero_points = true;
};

/// [k, n]
std::string affine_weights(Network& network, std::int64_t n, std::int64_t k, const Affine& form) {
  const double count = 1 << bits_of(form.codes);
  const double low = form.codes == int4 || form.codes == int8 ? -count / 2 : 0;
  const Shape groups{k / form.group, n};
  std::vector inputs{network.add(weight(between(low, low + count, {k, n}, form.codes))),
                     network.add(weight(between(-form.scale, form.scale, groups, form.scales)))};
  if (form.has_zero_points) inputs.push_back(network.add(weight(between(low, low + count, groups, form.codes))));
  return network.add("DequantizeLinear", inputs, {{"axis", 0}, {"block_size", form.group}});
}

Network affine_layer(std::int64_t m, std::int64_t k, const Affine& form) {
  constexpr std::int64_t n = 91;
  Network network;
  const std::string x = network.add(random({m, k}, form.scales));
  const std::string y = network.add("MatMul", {x, affine_weights(network, n, k, form)});
  network.add("Add", {y, network.add(between(-form.scale, form.scale, {m, n}, form.scales))});
  return network;
}

}  // namespace

TEST_CASE("spans of affine weights are right for each kind of code and group", "[ops]") {
  check_spans(affine_layer(1, 576, {}));
  check_spans(affine_layer(2, 192, {.codes = int4, .scales = float32, .has_zero_points = false}));
  check_spans(affine_layer(1, 640, {.codes = int8, .group = 128}));
}

TEST_CASE("spans keep a scale that is too small for a half", "[ops]") {
  check_spans(affine_layer(1, 256, {.codes = uint8, .group = 256, .scales = float32, .scale = 1e-6}));
}

TEST_CASE("spans are right for more rows than a tile has, and over several steps", "[ops]") {
  check_spans(affine_layer(19, 4672, {.codes = int4, .has_zero_points = false}));
}

TEST_CASE("spans of K-quants are right", "[ops]") {
  const auto [format, bytes, halves] = GENERATE(
      table<std::string, std::int64_t, Shape>({{"Q4_K", 144, {0, 2}}, {"Q5_K", 176, {0, 2}}, {"Q6_K", 210, {208}}}));
  constexpr std::int64_t n = 21;
  constexpr std::int64_t blocks = 3;
  Reals elements = reals_of(between(0, 256, {n * blocks * bytes}, uint8).tensor.value());
  // The factors of a block come to about 2^-11.
  for (std::int64_t block = 0; block < n * blocks; ++block) {
    for (const std::int64_t start : halves) elements[block * bytes + start + 1] = 0x10;
  }
  Network network;
  const std::string rows =
      network.add("hekla.DequantizeBlocks", {network.add(weight({make_tensor(uint8, {n, blocks * bytes}, elements)}))},
                  {{"format", format}});
  network.add("Gemm", {network.add(random({2, blocks * 256})), rows}, {{"transB", 1}});
  INFO(format);
  check_spans(network);
}

TEST_CASE("a gated unit in spans takes in its norm, of rows that are too large for halves", "[ops]") {
  constexpr std::int64_t k = 320;
  Network network;
  const std::string x = network.add(between(-1e6, 1e6, {3, k}));
  const std::string normalized = network.add("RMSNormalization", {x, network.add(weight(between(0.5, 1.5, {k})))});
  const auto project = [&] {
    return network.add("MatMul", {normalized, affine_weights(network, 56, k, {.scales = float32, .scale = 0.01})});
  };
  network.add("Mul", {network.add("Sigmoid", {project()}), project()});
  check_spans(network);
}

}  // namespace hekla::test
