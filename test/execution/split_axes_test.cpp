#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "runtime/reference.hpp"
#include "test/harness.hpp"

namespace hekla::test {
namespace {

/// The weakest device, with bindings so small that small tensors take several.
Gpu cramped() {
  Gpu device = gpu(Limits::minimum);
  device.capabilities.storage_range = 4096;
  return device;
}

void check_split(const std::string& op, const Attributes& attributes, const std::vector<Input>& inputs) {
  INFO(op);
  const Network network = single_node(op, attributes, inputs);
  const Graph graph = network.graph();
  const Tensor wanted = run_reference(graph, registry(), network.inputs())[0];
  for (const Precision precision : {Precision::fp32, Precision::fp16}) {
    Context context(graph, registry(), cramped(), {.precision = precision});
    check_close(context.run(network.inputs())[0], wanted, precision == Precision::fp32 ? 2e-5 : 5e-3);
    if (precision == Precision::fp32) CHECK(context.statistics().dispatches > 1);
  }
}

}  // namespace

TEST_CASE("copies and elementwise operations past the bindings are split", "[execution][ops]") {
  check_split("Add", {}, {random({5, 33, 31}), random({33, 1})});
  check_split("Where", {},
              {random({9001}, DataType::boolean), random({9001}, DataType::int8), random({9001}, DataType::int8)});
  check_split("Mul", {}, {random({1013}, DataType::int64), random({1013}, DataType::int64)});
  check_split("Transpose", {{"perm", Shape{2, 1, 0}}}, {random({37, 3, 41})});
  check_split("Slice", {}, {random({5000}), list({-1}), list({-9999}), list({0}), list({-1})});
}

TEST_CASE("rows past the bindings are split", "[execution][ops]") {
  check_split("Softmax", {}, {random({7, 11, 70})});
  check_split("LayerNormalization", {}, {random({77, 64}), weight(random({64})), weight(random({64}))});
  check_split("ReduceMax", {}, {random({13, 20, 30}), list({1})});
}

TEST_CASE("a reduction over an outer axis or over everything is split between its columns", "[execution][ops]") {
  check_split("ReduceMean", {}, {between(1, 2, {301, 23}), list({0})});
  check_split("ReduceMin", {}, {random({3, 2500}), list({0})});
  check_split("ReduceSum", {}, {random({19, 31, 29}, DataType::int8)});
  check_split("ReduceMax", {}, {random({2, 211, 7}, DataType::int64), list({1})});
  check_split("ArgMax", {}, {random({401, 17})});
}

TEST_CASE("matmuls past the bindings are split", "[execution][ops]") {
  check_split("MatMul", {}, {random({1, 48}), weight(random({48, 205}))});
  check_split("Gemm", {}, {random({70, 40}), weight(random({40, 90})), weight(random({90}))});
  check_split("MatMul", {}, {random({3, 5, 24, 16}), random({5, 16, 24})});
}

TEST_CASE("windows past the bindings are split between images and into bands", "[execution][ops]") {
  check_split("Conv", {{"pads", Shape{2, 1, 1, 1}}, {"strides", Shape{2, 1}}, {"dilations", Shape{2, 1}}},
              {random({2, 8, 45, 9}), weight(random({8, 8, 3, 3})), weight(random({8}))});
  check_split("Conv", {{"pads", Shape{1, 1, 1, 1}}}, {random({1, 3, 40, 31}), weight(random({4, 3, 3, 3}))});
  check_split("Conv", {{"pads", Shape{4, 2}}, {"strides", Shape{2}}},
              {random({2, 1, 3001}), weight(random({2, 1, 5}))});
  check_split("Conv", {}, {random({1, 16, 3, 3}), weight(random({61, 16, 3, 3}))});
  check_split("Conv", {{"group", 8}, {"pads", Shape{1, 1, 1, 1}}},
              {random({1, 8, 50, 9}), weight(random({8, 1, 3, 3}))});
  check_split("ConvTranspose", {{"strides", Shape{3, 1}}, {"pads", Shape{1, 0, 2, 0}}},
              {random({1, 8, 31, 7}), weight(random({8, 8, 4, 1}))});
  check_split("AveragePool",
              {{"kernel_shape", Shape{3}},
               {"strides", Shape{2}},
               {"pads", Shape{1, 1}},
               {"ceil_mode", 1},
               {"count_include_pad", 1}},
              {random({1, 1, 4500})});
}

TEST_CASE("parts of a resampling, or of a gather with known indices, read their own rows", "[execution][ops]") {
  check_split("Resize", {{"mode", std::string("linear")}},
              {random({1, 1, 101, 47}), {}, weight(values({4}, {1, 1, 0.6, 1.2}))});
  check_split("Pad", {{"mode", std::string("reflect")}}, {random({101, 47}), list({3, 0, 2, 0})});
}

TEST_CASE("a table past the bindings is gathered from part by part", "[execution][ops]") {
  check_split("Gather", {}, {weight(random({301, 16})), between(-301, 301, {5, 30}, DataType::int64)});
  const Network network =
      single_node("Gather", {}, {weight(random({301, 16})), values({2}, {0, 301}, DataType::int64)});
  const Graph graph = network.graph();
  CHECK_THROWS_WITH(Context(graph, registry(), cramped(), {}).run(network.inputs()),
                    Catch::Matchers::ContainsSubstring("out of range"));
}

TEST_CASE("one long row is scaled in bands", "[execution]") { check_split("Softmax", {}, {random({5000})}); }

TEST_CASE("what cannot be split is refused by name", "[execution]") {
  const Network network = single_node("CumSum", {}, {random({5000}), number(0, DataType::int64)});
  const Graph graph = network.graph();
  CHECK_THROWS_WITH(Context(graph, registry(), cramped(), {}).run(network.inputs()),
                    Catch::Matchers::StartsWith("node \"made0\" (CumSum): its tensors take "));
}

}  // namespace hekla::test
