#include "test/ops/variants.hpp"

#include <catch2/catch_test_macros.hpp>
#include <set>

#include "runtime/reference.hpp"
#include "runtime/tuner.hpp"

namespace hekla::test {
namespace {

/// Checks each staged variant that a device of some width is offered for the network's first task, and returns their
/// names. Scalar tiles count only where they are the usual ones.
std::set<std::string> check_every_variant(const Network& network, Precision precision) {
  const Graph graph = network.graph();
  const Tensor wanted = run_reference(graph, registry(), network.inputs())[0];
  std::set<std::string> seen;
  for (Gpu device = gpu(); const std::uint32_t units : {1, 4, 16, 64, 256, 1024}) {
    device.capabilities.fragments.reset();
    device.capabilities.compute_units = units;
    device.capabilities.unrolls = units != 16;
    const Choice choice = choice_of(network, device.capabilities, precision);
    for (const std::string& variant : choice.variants) {
      if (variant.starts_with("scalar") != choice.variants[choice.taken].starts_with("scalar") ||
          !seen.insert(variant).second)
        continue;
      INFO(variant);
      device.capabilities = taking(device.capabilities, {{choice.task, variant}});
      Context context(graph, registry(), device, {.precision = precision});
      check_close(context.run(network.inputs())[0], wanted, precision == Precision::fp16 ? 5e-3 : 2e-5);
      const Choice& taken = context.plan().encoding.choices[0];
      CHECK(taken.variants[taken.taken] == variant);
    }
  }
  return seen;
}

}  // namespace

TEST_CASE("every tile of a matmul is right", "[ops]") {
  // One of these tiles takes 256 threads, which small subgroups may not add up to.
  const std::size_t tiles = gpu().capabilities.invocations >= 256 ? 5 : 4;
  CHECK(check_every_variant(dense_layer(275, 264, 600), Precision::fp16).size() >= tiles);
  const Network convolution =
      single_node("Conv", {{"pads", Shape{1, 1, 1, 1}}}, {random({1, 16, 23, 11}), weight(random({136, 16, 3, 3}))});
  CHECK(check_every_variant(convolution, Precision::fp32).size() >= 4);
}

TEST_CASE("the tuner may try every tier for a matmul of one row, and each is right", "[ops][quick]") {
  const Network network = dense_layer(1, 8, 8);
  const Graph graph = network.graph();
  const Tensor wanted = run_reference(graph, registry(), network.inputs())[0];
  const Choice choice = choice_of(network, gpu().capabilities, Precision::fp16);
  for (const std::string_view tier : {"gemv", "scalar", "cooperative"}) {
    if (tier == "cooperative" && !gpu().capabilities.half_matrix()) continue;
    INFO(tier);
    const auto variant =
        std::ranges::find_if(choice.variants, [&](const std::string& name) { return name.starts_with(tier); });
    REQUIRE(variant != choice.variants.end());
    Gpu device = gpu();
    device.capabilities = taking(device.capabilities, {{choice.task, *variant}});
    Context context(graph, registry(), device, {});
    check_close(context.run(network.inputs())[0], wanted, 5e-3);
    CHECK(context.plan().encoding.dispatches.at(0).label.find(*variant) != std::string::npos);
  }
}

TEST_CASE("a long K is split among workgroups", "[ops]") {
  const Network network = single_node("MatMul", {}, {between(-1, 1, {3, 17000}), between(-1, 1, {17000, 4})});
  check(network);
  CHECK(plan_of(network).encoding.dispatches.size() == 2);
}

TEST_CASE("every blocking of attention and every strip of a depthwise convolution is right", "[ops]") {
  const auto heads = [](std::int64_t tokens) { return random({1, 2, tokens, 24}, DataType::float16); };
  CHECK(check_every_variant(single_node("Attention", {}, {heads(70), heads(150), heads(150)}), Precision::fp16).size() >
        1);
  const Network depthwise = single_node("Conv", {{"group", 8}, {"strides", Shape{1, 2}}, {"pads", Shape{1, 2, 0, 1}}},
                                        {random({2, 8, 5, 13}), weight(random({8, 1, 2, 3}))});
  CHECK(check_every_variant(depthwise, Precision::fp32).size() == 4);
}

TEST_CASE("the kernels for scarce registers are right", "[ops]") {
  Gpu device = gpu();
  device.capabilities.unrolls = true;
  device.capabilities.registers = {.core = 114688, .thread = 128, .reserved = 16, .scarce = true};
  const auto heads = [](std::int64_t tokens) { return random({1, 2, tokens, 40}, DataType::float16); };
  const Network attention = single_node("Attention", {{"is_causal", 1}}, {heads(150), heads(150), heads(150)});
  for (const auto& [network, precision] : {std::pair(dense_layer(19, 24, 136), Precision::fp16),
                                           {attention, Precision::fp16},
                                           {attention, Precision::fp32}}) {
    const Graph graph = network.graph();
    Context context(graph, registry(), device, {.precision = precision});
    check_close(context.run(network.inputs())[0], run_reference(graph, registry(), network.inputs())[0], 5e-3);
  }
}

TEST_CASE("the tuner leaves the usual variant only for a clear gain", "[session]") {
  CHECK(TaskTimes{.usual = "b", .seconds = {{"a", 0.99}, {"b", 1}, {"c", 2}}}.best() == "b");
  CHECK(TaskTimes{.usual = "b", .seconds = {{"a", 0.9}, {"b", 1}, {"c", 0.8}}}.best() == "c");
}

}  // namespace hekla::test
