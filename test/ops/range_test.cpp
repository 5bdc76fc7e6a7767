#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "backend/execution/host_tensor.hpp"
#include "runtime/reference.hpp"
#include "test/ops/variants.hpp"

namespace hekla::test {
namespace {

/// Only the scale is kept, which shows both ends of the range. A code may lie on either side of a tie.
void add_scale_of(Network& network, const std::string& x) {
  const std::string codes = network.add("DynamicQuantizeLinear", {x}, {}, 3);
  for (const std::string& unused : {codes, codes + ".2"}) network.add("Size", {unused});
}

Network scale_after(Network network) {
  add_scale_of(network, network.graph().outputs.at(0).name);
  return network;
}

/// The dispatches that read a tensor only for its range.
std::ptrdiff_t own_passes(const Plan& plan) {
  return std::ranges::count(plan.encoding.dispatches, "range.comp",
                            [](const Dispatch& dispatch) { return dispatch.shader.name; });
}

const PlanOptions with_subgroups{.capabilities = {.storage_buffers = 16, .subgroup_arithmetic = true, .int64 = true}};

}  // namespace

TEST_CASE("a dynamic range includes zero", "[ops][bytes]") {
  const auto expect_codes = [](const std::vector<double>& x, const std::vector<double>& codes) {
    const Shape shape{std::ssize(x)};
    expect("DynamicQuantizeLinear", {}, {values(shape, x)}, values(shape, codes, DataType::uint8));
  };
  expect_codes({510, 2, 100}, {255, 1, 50});
  expect_codes({-510, -2, -100}, {0, 254, 205});
  expect_codes({-0.0, -10, 500}, {5, 0, 255});
  expect_codes({}, {});
}

TEST_CASE("a NaN of either sign spoils a dynamic scale", "[ops][bytes]") {
  for (const double sign : {1.0, -1.0}) {
    const Network network =
        scale_after(single_node("Identity", {}, {values({3}, {-1, std::copysign(std::nan(""), sign), 2})}));
    const Graph graph = network.graph();
    CHECK(std::isnan(reals_of(run_reference(graph, registry(), network.inputs()).at(0))[0]));
    CHECK(std::isnan(reals_of(Context(graph, registry(), gpu(), {}).run(network.inputs()).at(0))[0]));
  }
}

TEST_CASE("the kernel that makes a tensor finds its dynamic range", "[ops][bytes]") {
  const Shape heads{1, 2, 19, 16};
  for (const Network& maker : {single_node("LayerNormalization", {}, {random({5, 200}), weight(random({200}))}),
                               single_node("MatMul", {}, {random({37, 48}), weight(random({48, 35}))}),
                               single_node("Attention", {}, {random(heads), random(heads), random(heads)}),
                               single_node("Sinh", {}, {random({3, 301})})}) {
    const Network network = scale_after(maker);
    CHECK(own_passes(plan_of(network, with_subgroups)) == 0);
    CHECK(own_passes(plan_of(network)) == 1);
    check(network);
  }
}

TEST_CASE("a dynamic range takes a pass of its own where no kernel can find it", "[ops][bytes]") {
  const auto check_apart = [](const Network& network) {
    CHECK(own_passes(plan_of(network, with_subgroups)) == 1);
    check(network);
  };
  Network part;
  add_scale_of(part, part.add("Slice", {part.add("Sinh", {part.add(random({9, 40}))}), part.add(list({2})),
                                        part.add(list({4}))}));
  check_apart(part);
  check_apart(scale_after(single_node("Concat", {{"axis", 0}}, {random({3, 8}), random({2, 8})})));
  // So many threads would wait for each other's atomics.
  CHECK(own_passes(plan_of(scale_after(single_node("Sinh", {}, {random({300, 1024})})), with_subgroups)) == 1);
}

TEST_CASE("a dynamic range goes in parts past a device's bindings", "[ops][bytes]") {
  Gpu small = gpu();
  small.capabilities.storage_range = 4096;
  check(scale_after(single_node("Sinh", {}, {random({9, 1000})})), small);
}

TEST_CASE("a dynamic range starts anew in each run, at any length", "[ops][bytes]") {
  const Graph graph = scale_after(single_node("Sinh", {}, {random({1, 1})})).graph();
  Context context(graph, registry(), gpu(), {});
  for (const std::int64_t length : {9, 16, 13, 10}) {
    const auto reach = static_cast<double>(length) / 4;
    const std::vector inputs{between(-reach, reach, {length, 8}).tensor.value()};
    check_close(context.run(inputs).at(0), run_reference(graph, registry(), inputs).at(0), 1e-5);
  }
}

TEST_CASE("every variant of a matmul finds the range of its result", "[.][long][bytes]") {
  const Network network = scale_after(single_node("MatMul", {}, {random({75, 2080}), weight(random({2080, 136}))}));
  const Graph graph = network.graph();
  const Tensor wanted = run_reference(graph, registry(), network.inputs()).at(0);
  for (const Precision precision : {Precision::fp32, Precision::fp16}) {
    Gpu device = gpu();
    device.capabilities.lists_all_variants = true;
    const Choice choice = choice_of(network, device.capabilities, precision);
    for (const std::string& variant : choice.variants) {
      INFO(variant);
      device.capabilities = taking(device.capabilities, {{choice.task, variant}});
      check_close(Context(graph, registry(), device, {.precision = precision}).run(network.inputs()).at(0), wanted,
                  1e-3);
    }
  }
}

}  // namespace hekla::test
