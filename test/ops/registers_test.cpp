// The kernels that stay in registers. A GPU runs every variant. A driver for the CPU compiles them slowly, and runs one
// of each kind.

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstring>

#include "ops/matmul/register_tiles.hpp"
#include "runtime/fragment_probe.hpp"
#include "runtime/reference.hpp"
#include "test/ops/layers.hpp"
#include "test/ops/variants.hpp"

namespace hekla::test {
namespace {

Gpu gpu_with_fragments() {
  if (!gpu().capabilities.half_matrix()) SKIP("the device has no cooperative matrices");
  if (!gpu().capabilities.fragments) SKIP("the layout of the device's matrices is of no known kind");
  if (gpu().capabilities.registers.scarce) SKIP("the device has too few registers for these kernels");
  Gpu device = gpu();
  // Enough cores that K and keys may be split.
  device.capabilities.compute_units = 256;
  return device;
}

Input half_values(const Shape& shape) { return between(-1, 1, shape, DataType::float16); }

/// On a CPU, the first of the names that ends in each of the `kinds`.
void check_in_registers(const Network& network, Gpu device, const Names& names, const Names& kinds) {
  Names chosen = device.capabilities.unrolls ? names : Names();
  for (const std::string& kind : kinds) {
    const auto found = std::ranges::find_if(names, [&](const std::string& name) { return name.ends_with(kind); });
    INFO(kind);
    if (device.capabilities.unrolls) continue;
    REQUIRE(found != names.end());
    chosen.push_back(*found);
  }
  REQUIRE_FALSE(chosen.empty());
  const Graph graph = network.graph();
  const Tensor wanted = run_reference(graph, registry(), network.inputs())[0];
  const std::string task = choice_of(network, device.capabilities, Precision::fp16).task;
  for (const std::string& name : chosen) {
    INFO(name);
    device.capabilities = taking(device.capabilities, {{task, name}});
    Context context(graph, registry(), device, {.precision = Precision::fp16});
    check_close(context.run(network.inputs())[0], wanted, 5e-3);
    const Choice& choice = context.plan().encoding.choices.at(0);
    CHECK(choice.variants[choice.taken] == name);
  }
}

void check_tiles(const Network& network, const MatmulWorkload& work, const Names& kinds,
                 const Gpu& device = gpu_with_fragments()) {
  const Fragments matrices = Fragments::of(device.capabilities).value();
  Names names;
  for (const RatedTile& rated : register_tiles_for(work, matrices, device.capabilities)) {
    if (rated.tile.splits == 1 || rated.tile.splits == 3) names.push_back(rated.tile.name(matrices));
  }
  check_in_registers(network, device, names, kinds);
}

void check_blockings(const Network& network, const Names& kinds) {
  const Gpu device = gpu_with_fragments();
  if (!Fragments::chaining(device.capabilities)) SKIP("the device's accumulators do not lie as its left operands do");
  Names names = choice_of(network, device.capabilities, Precision::fp16).variants;
  std::erase_if(names, [](const std::string& name) {
    return !name.starts_with("registers") || (name.find("split") != std::string::npos && !name.ends_with("split 4"));
  });
  check_in_registers(network, device, names, kinds);
}

/// What a device with these layouts would report, if it multiplies by the same.
std::vector<std::byte> report_of(const FragmentLayouts& layouts) {
  std::vector<float> elements(4 + 4 * 32 * most_lane_elements);
  for (std::uint32_t index = 0; index < 32 * 8; ++index) {
    const auto held = [&](std::size_t matrix) -> float& {
      return elements[4 + (matrix * 32 + index / 8) * most_lane_elements + index % 8];
    };
    const std::uint32_t position = position_of(layouts.accumulator, index / 8, index % 8);
    held(0) = static_cast<float>(position_of(layouts.left, index / 8, index % 8));
    held(1) = static_cast<float>(position_of(layouts.right, index / 8, index % 8));
    held(2) = held(3) = static_cast<float>(position);
    for (std::uint32_t k = 0; k < 16; ++k)
      held(3) += static_cast<float>((position / 16 * 16 + k) % 23 * ((position % 16 * 16 + k) % 37));
  }
  std::vector<std::byte> report(elements.size() * sizeof(float));
  const std::array<std::uint32_t, 4> lengths{8, 8, 8, 8};
  std::memcpy(report.data(), elements.data(), report.size());
  std::memcpy(report.data(), lengths.data(), sizeof lengths);
  return report;
}

}  // namespace

TEST_CASE("a device's fragment layouts count only if they are linear and their product is right", "[plan]") {
  const std::vector<std::byte> report = report_of(nvidia_fragments());
  CHECK(read_fragment_report(report, {16, 16, 16}, 32) == nvidia_fragments());
  for (const std::size_t matrix : {0, 1, 2, 3}) {
    std::vector<std::byte> exchanged = report;
    const auto lane = std::span(exchanged).subspan(4 * (4 + (matrix * 32 + 7) * most_lane_elements));
    std::ranges::swap_ranges(lane.first(4), lane.subspan(4, 4));
    CHECK_FALSE(read_fragment_report(exchanged, {16, 16, 16}, 32));
  }
  CHECK_FALSE(read_fragment_report(std::vector<std::byte>(report.size()), {16, 16, 16}, 32));
}

TEST_CASE("matmuls in registers are right, with partial tiles on every side", "[ops]") {
  const Network network = dense_layer(275, 264, 840);
  const MatmulWorkload work{.m = 275, .n = 264, .k = 840};
  check_tiles(network, work, {"1x4x1, left staged, pipelined", "1x4x2, left staged", "by 1x3x4"});
}

TEST_CASE("matmuls in registers are right in whole steps, with K split, and with the operands exchanged", "[ops]") {
  Gpu device = gpu_with_fragments();
  bool& swapped = device.capabilities.fragments.value().swapped;
  swapped = !swapped;
  check_tiles(dense_layer(37, 30, 3072), {.m = 37, .n = 30, .k = 3072},
              {"1x4x1, left staged, pipelined, split-K 3", "by 1x1x4"}, device);
}

TEST_CASE("convolutions in registers are right", "[ops]") {
  const auto convolution = [](const Shape& images, const Shape& filters, const Attributes& attributes) {
    Network n;
    const std::string y = n.add("Conv",
                                {channels_last(n, half_values(images)), n.add(weight(half_values(filters))),
                                 n.add(weight(half_values({filters[0]})))},
                                attributes);
    give_channels_last(n, n.add("Gelu", {y}));
    return n;
  };
  check_tiles(
      convolution({2, 13, 9, 128}, {72, 64, 3, 2},
                  {{"group", 2}, {"pads", Shape{1, 2, 0, 1}}, {"strides", Shape{2, 1}}, {"dilations", Shape{1, 2}}}),
      {.batch = 2, .m = 120, .n = 36, .k = 384}, {"right staged"});
  check_tiles(convolution({1, 21, 11, 24}, {40, 24, 3, 3}, {}), {.m = 171, .n = 40, .k = 216}, {"by 4x1x1"});
}

TEST_CASE("quantized weights are decoded on their way into fragments", "[ops]") {
  Network n;
  const std::string weights = n.add("DequantizeLinear",
                                    {n.add(weight(between(-8, 8, {288, 72}, DataType::int4))),
                                     n.add(weight(between(0.1, 0.2, {9, 72}, DataType::float16)))},
                                    {{"axis", 0}, {"block_size", 32}});
  n.add("MatMul", {n.add(half_values({40, 288})), weights});
  check_tiles(n, {.m = 40, .n = 72, .k = 288, .decodes = true}, {"by 1x4x1"});
}

TEST_CASE("attention in registers is right", "[ops]") {
  const auto attend = [](const Attributes& attributes, const Shape& queries, const Shape& keys, const Input& mask) {
    return single_node("Attention", attributes, {half_values(queries), half_values(keys), half_values(keys), mask});
  };
  check_blockings(attend({{"is_causal", 1}, {"scale", 2.0F}}, {1, 2, 300, 8}, {1, 1, 300, 8}, {}), {"by 4x1"});
  check_blockings(attend({}, {2, 2, 37, 12}, {2, 2, 70, 12}, random({2, 1, 37, 70}, DataType::boolean)),
                  {"by 2x2, ahead"});
  check_blockings(attend({{"scale", 2.0F}}, {1, 4, 1, 8}, {1, 1, 700, 8}, half_values({1, 700})),
                  {"by 1x4, ahead, keys split 4"});
}

TEST_CASE("attention stays in registers for heads of any size up to 256", "[plan]") {
  PlanOptions options = large_gpu();
  options.capabilities.fragments = nvidia_fragments();
  options.capabilities.unrolls = true;
  for (const std::int64_t size : {8, 40, 64, 80, 100, 128, 160, 256}) {
    for (const std::int64_t queries : {2, 1000}) {
      const Input keys = zeros({1, 8, 8000, size});
      const Plan plan = plan_of(single_node("Attention", {}, {zeros({1, 8, queries, size}), keys, keys}), options);
      CAPTURE(size, queries);
      CHECK(plan.encoding.dispatches.at(0).shader.name == "attention_registers.comp");
      if (queries == 2) CHECK(plan.encoding.dispatches.size() == 2);
    }
  }
  if (!gpu_with_fragments().capabilities.unrolls) return;
  for (const std::int64_t size : {40, 80, 160, 256}) {
    const Input keys = half_values({1, 2, 150, size});
    check_blockings(single_node("Attention", {}, {half_values({1, 2, 70, size}), keys, keys}), {});
  }
}

}  // namespace hekla::test
