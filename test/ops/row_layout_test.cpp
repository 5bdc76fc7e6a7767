#include <catch2/catch_test_macros.hpp>

#include "test/ops/layers.hpp"

namespace hekla::test {
namespace {

/// A group norm and a SiLU as PyTorch exports them, on images with channels last.
Network exported_group_norm(const Input& stored, std::int64_t groups, double scale = 1) {
  Network n;
  const Shape& shape = stored.tensor->shape();
  const auto for_groups = [&](double value) { return n.add(weight(values({groups}, std::vector(groups, value)))); };
  const auto for_channels = [&] { return n.add(weight(between(0.5, 2, {shape[3], 1, 1}))); };
  const std::string x = channels_last(n, stored);
  const std::string normal =
      n.add("InstanceNormalization", {reshaped(n, x, {0, groups, -1}), for_groups(scale), for_groups(0)});
  const std::string back = n.add("Reshape", {normal, n.add("Shape", {x})});
  const std::string y = n.add("Add", {n.add("Mul", {back, for_channels()}), for_channels()});
  give_channels_last(n, n.add("Mul", {y, n.add("Sigmoid", {y})}));
  return n;
}

Network over_pixels(const char* op, const Input& stored) {
  Network n;
  n.add(op, {channels_last(n, stored)});
  return n;
}

/// How many workgroups the first dispatch has on a large GPU.
std::uint32_t first_workgroups(const Network& network) {
  const Plan plan = plan_of(network, large_gpu());
  return plan.encoding.dispatches[0].workgroups[0] * plan.encoding.dispatches[0].workgroups[1];
}

}  // namespace

TEST_CASE("an exported group norm copies nothing", "[passes]") {
  CHECK(checked_primitives(exported_group_norm(random({2, 5, 3, 20}), 2)) == Names{"normalize"});
  CHECK(checked_primitives(exported_group_norm(random({2, 3, 3, 16}), 4, 1.5)) == Names{"normalize"});
  CHECK(checked_primitives(exported_group_norm(random({1, 47, 45, 40}), 4)) == Names{"normalize", "normalize"});
  for (const std::int64_t width : {4, 8, 10, 16, 20, 30, 40, 80}) {
    for (const std::int64_t side : {8, 16, 32, 56}) {
      CAPTURE(width, side);
      const Plan plan = plan_of(exported_group_norm(zeros({2, side, side, 32 * width}), 32), large_gpu());
      CHECK(primitives_of(plan) == Names(side == 8 ? 1 : std::min<std::size_t>(plan.levels.size(), 2), "normalize"));
    }
  }
}

TEST_CASE("statistics in pieces do not cancel, whatever comes first", "[ops]") {
  std::vector<double> elements(40001);
  for (std::size_t index = 0; index < elements.size(); ++index) elements[index] = 32 + (index * 7 % 5) / 4.0;
  check("MeanVarianceNormalization", {{"axes", Shape{1}}}, {values({1, 40001}, elements)});
  elements[0] = -30000;
  check("MeanVarianceNormalization", {{"axes", Shape{1}}}, {values({1, 40001}, elements)});
  expect("MeanVarianceNormalization", {{"axes", Shape{0}}}, {values({3001, 2}, std::vector(6002, 1000.1))},
         values({3001, 2}, std::vector(6002, 0.0)));
}

TEST_CASE("rows are scaled in any layout", "[ops]") {
  check("RMSNormalization", {}, {random({2, 33000}), random({33000})});
  check("LogSoftmax", {}, {between(-30, 30, {1, 40004})});
  check("Softmax", {{"axis", 1}}, {between(-9, 9, {2, 2500, 12})});
  check("Softmax", {}, {random({4100, 6})});
  check("MeanVarianceNormalization", {{"axes", Shape{0, 2}}}, {random({5, 3, 7, 2})});
  check("MeanVarianceNormalization", {{"axes", Shape{0, 2, 4}}}, {random({2, 3, 4, 2, 3})});
}

TEST_CASE("rows are reduced in any layout", "[ops]") {
  check(over_pixels("GlobalAveragePool", between(1, 3, {2, 50, 47, 24})));
  check(over_pixels("GlobalMaxPool", between(-9, -1, {3, 7, 7, 40})));
  check("ReduceSum", {}, {random({900, 3, 6}, DataType::int64), list({0, 2})});
  check("ReduceMin", {}, {random({4100, 3}), list({1})});
}

TEST_CASE("a norm of images that take several bindings goes in bands", "[ops]") {
  Gpu device = gpu();
  device.capabilities.storage_range = 8192;
  check(exported_group_norm(random({1, 21, 19, 16}), 2), device);
}

TEST_CASE("few long rows occupy the device", "[plan]") {
  for (const std::int64_t rows : {1, 4, 32, 100}) {
    CAPTURE(rows);
    const Input matrix = zeros({rows, (1 << 24) / rows});
    CHECK(first_workgroups(single_node("Softmax", {}, {matrix})) >= 132);
    CHECK(first_workgroups(single_node("ReduceSum", {}, {matrix, list({1})})) >= 132);
    CHECK(first_workgroups(over_pixels("GlobalAveragePool", zeros({1, 128, (1 << 17) / rows, rows}))) >= 132);
  }
}

}  // namespace hekla::test
