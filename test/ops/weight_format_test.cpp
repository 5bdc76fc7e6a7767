#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "backend/execution/host_tensor.hpp"
#include "runtime/reference.hpp"
#include "test/harness.hpp"

namespace hekla::test {
namespace {

using enum DataType;

/// A DequantizeLinear of seeded weights.
struct Quantized {
  DataType type = int8;
  Shape shape;
  Shape scales;
  Attributes attributes;
  DataType scale_type = float32;
  bool zero_points = true;

  /// Its operands are weights, or else inputs, which no format is used for.
  std::string add_to(Network& network, bool constant = true) const {
    const auto levels = static_cast<double>(1 << bits_of(type));
    const double lowest = is_signed_integer(type) ? -levels / 2 : 0;
    const auto add = [&](const Input& input) { return network.add(constant ? weight(input) : input); };
    std::vector operands{add(between(lowest, lowest + levels, shape, type)),
                         add(between(0.1 / levels, 1 / levels, scales, scale_type))};
    if (zero_points) operands.push_back(add(between(lowest, lowest + levels, scales, type)));
    return network.add("DequantizeLinear", operands, attributes);
  }

  /// What its codes take in the model.
  [[nodiscard]] double bytes() const { return static_cast<double>(size_of(type, element_count(shape))); }
};

Attributes blocks_along(std::int64_t axis, std::int64_t size) { return {{"axis", axis}, {"block_size", size}}; }

/// The network is right everywhere, and even the weakest device holds little more than `bytes` for its weights.
void check_stored(const Network& network, double bytes, double slack = 1.3) {
  check(network);
  const Plan plan = plan_of(network, {});
  double held = 0;
  for (const TensorId tensor : plan.weights) held += static_cast<double>(plan.encoding.tensors[tensor].bytes());
  CHECK(held >= bytes);
  CHECK(held < slack * bytes);
  CHECK(static_cast<double>(plan.arena_bytes()) < bytes);
}

Network matmul_with(const Quantized& weights, std::int64_t rows) {
  Network network;
  network.add("MatMul", {network.add(random({rows, weights.shape[0]}, weights.scale_type)), weights.add_to(network)});
  return network;
}

std::ptrdiff_t matmuls_in(const Network& network) {
  return std::ranges::count_if(plan_of(network, {}).encoding.dispatches,
                               [](const Dispatch& one) { return one.arithmetic > 0; });
}

}  // namespace

TEST_CASE("packing a weight changes no value, on the host or on the device", "[formats]") {
  const auto weights = GENERATE(Quantized{int4, {131, 127}, {}}, Quantized{uint8, {131, 127}, {127}},
                                Quantized{uint4, {61, 301}, {61}, {{"axis", 0}}, float16},
                                Quantized{int4, {100, 168}, {4, 168}, blocks_along(0, 32), bfloat16},
                                Quantized{int8, {3, 48, 120}, {3, 48, 5}, blocks_along(-1, 24), float16, false});
  CAPTURE(name_of(weights.type), to_string(weights.shape));
  // As inputs, the same operands go through plain elementwise arithmetic.
  Network plain;
  weights.add_to(plain, false);
  const Reals wanted = reals_of(run_reference(plain.graph(), registry(), plain.inputs())[0]);

  Network packed;
  std::vector<std::string> operands;
  for (const Tensor& operand : plain.inputs()) operands.push_back(packed.add(weight({operand})));
  packed.add("Mul", {packed.add("DequantizeLinear", operands, weights.attributes),
                     packed.add(values({1}, {1}, weights.scale_type))});
  const Graph graph = packed.graph();
  const Plan plan = plan_of(packed);
  REQUIRE(plan.weights.size() == 1);
  CHECK(plan.encoding.tensors[plan.weights[0]].format != nullptr);
  CHECK((reals_of(run_reference(graph, registry(), packed.inputs())[0]) == wanted).all());
  for (const Limits limits : {Limits::device, Limits::minimum}) {
    CHECK((reals_of(Context(graph, registry(), gpu(limits), {}).run(packed.inputs())[0]) == wanted).all());
  }
}

TEST_CASE("quantized weights stay quantized in matmuls and convolutions", "[formats]") {
  const Quantized columns{int8, {128, 160}, {160}};
  check_stored(matmul_with(columns, 3), columns.bytes());
  const Quantized blocks{uint4, {128, 160}, {4, 160}, blocks_along(0, 32), float16};
  check_stored(matmul_with(blocks, 1), blocks.bytes());
  const Quantized whole{int4, {136, 150}, {}};
  check_stored(matmul_with(whole, 1), whole.bytes());

  const Quantized filters{int4, {48, 44, 3, 3}, {48}, {{"axis", 0}}};
  Network convolution;
  const std::string sums =
      convolution.add("Conv", {convolution.add(random({1, 44, 4, 4})), filters.add_to(convolution)});
  convolution.add("Mul", {sums, convolution.add(weight(random({48, 1, 1})))});
  check_stored(convolution, filters.bytes());

  check_stored(single_node("MatMulInteger", {},
                           {random({3, 128}, uint8), weight(random({128, 160}, int8)), number(7, uint8),
                            weight(random({160}, int8))}),
               128 * 160);
}

TEST_CASE("a weight is packed along the axis that its matmul sums", "[formats]") {
  // Only then do a thread's neighbouring elements come in one read.
  const Plan plan = plan_of(matmul_with({int8, {128, 160}, {}}, 3));
  CHECK(plan.encoding.dispatches.at(0).shader.source().find("#define right_RUN 8\n") != std::string::npos);
}

TEST_CASE("a reshape that no strides can express keeps a weight quantized", "[formats]") {
  const Quantized weights{int4, {80, 2, 128}, {2}};
  Network network;
  // It is packed with the axis of its scales outermost.
  const std::string rows = weights.add_to(network);
  network.add("Gemm", {network.add(random({1, 128})), network.add("Reshape", {rows, network.add(list({160, 128}))})},
              {{"transB", 1}});
  check_stored(network, weights.bytes());
}

TEST_CASE("a gather and a matmul read one copy of a quantized table", "[formats]") {
  // The second is packed anew for its matmul, and the gather has to follow.
  const auto [table, axis] = GENERATE(std::pair(Quantized{int4, {160, 128}, {160, 4}, blocks_along(1, 32), float16}, 0),
                                      std::pair(Quantized{int8, {160, 128}, {}, {}, float16}, 1));
  Network network;
  const std::string tied = table.add_to(network);
  const std::string row = network.add("Gather", {tied, network.add(between(0, 128, {1}, int32))}, {{"axis", axis}});
  network.add("Gemm", {row, tied}, {{axis == 0 ? "transB" : "transA", 1}});
  check_stored(network, table.bytes());
}

TEST_CASE("projections of one format are merged, each with its own scales", "[formats]") {
  const auto projections = [](std::initializer_list<Quantized> all) {
    Network network;
    const std::string x = network.add(random({1, 136}));
    for (const Quantized& weights : all) network.add("Softmax", {network.add("MatMul", {x, weights.add_to(network)})});
    return network;
  };
  // The last group of each row is short.
  const Quantized blocks{int4, {136, 130}, {9, 130}, blocks_along(0, 16)};
  const Quantized whole{int8, {136, 130}, {}};
  for (const Quantized& weights : {blocks, whole}) {
    const Network network = projections({weights, weights, weights});
    check_stored(network, 3 * weights.bytes(), 1.8);
    CHECK(matmuls_in(network) == 1);
  }
  CHECK(matmuls_in(projections({blocks, whole, blocks})) == 2);
}

TEST_CASE("a quantized weight larger than a binding is read in pages and in parts", "[formats]") {
  Gpu small = gpu();
  small.capabilities.storage_range = 4096;
  const Quantized weights{int4, {128, 320}, {4, 320}, blocks_along(0, 32)};
  check(matmul_with(weights, 1), small);
}

TEST_CASE("four-bit integers are cast, quantized and moved at any count", "[formats]") {
  expect("Cast", {{"to", 22}}, {values({7}, {-8, 7, 2.5, 3.5, -0.6, 9, -9})},
         values({7}, {-8, 7, 2, 4, -1, -7, 7}, int4));
  expect("QuantizeLinear", {}, {values({5}, {1, 3, 5, 1e9, -1e9}), number(2), number(1, uint4)},
         values({5}, {1, 3, 3, 15, 0}, uint4));
  check("QuantizeLinear", blocks_along(1, 8),
        {random({40, 24}), between(0.25, 0.5, {40, 3}), between(-8, 8, {40, 3}, int4)});
  expect("Transpose", {}, {values({3, 2}, {1, -2, 3, -4, 5, -6}, int4)}, values({2, 3}, {1, 3, 5, -2, -4, -6}, int4));
  expect("Pad", {}, {values({3}, {1, 15, 3}, uint4), list({1, 1}), number(9, uint4)},
         values({5}, {9, 1, 15, 3, 9}, uint4));
  expect("Pad", {{"mode", "reflect"}}, {values({3}, {1, -2, 3}, int4), list({1, 1})},
         values({5}, {-2, 1, -2, 3, -2}, int4));
}

}  // namespace hekla::test
