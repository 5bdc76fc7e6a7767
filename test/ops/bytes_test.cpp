#include <catch2/catch_test_macros.hpp>
#include <random>

#include "backend/execution/host_tensor.hpp"
#include "runtime/reference.hpp"
#include "test/ops/variants.hpp"

namespace hekla::test {
namespace {

using Inputs = std::vector<Input>;
using MakeNetwork = std::function<Network(const Inputs&)>;

Input codes(const Shape& shape, DataType type) {
  return type == DataType::int8 ? between(-128, 128, shape, type) : between(0, 256, shape, type);
}

/// As 16 bits the same codes are centred before they are multiplied, which shares nothing with the kernels for bytes.
Tensor centred_first(const MakeNetwork& make, Inputs inputs) {
  for (Input& input : inputs) {
    if (input.tensor && bits_of(input.tensor->type()) == 8) input.tensor = convert(*input.tensor, DataType::int16);
  }
  const Network network = make(inputs);
  return run_reference(network.graph(), registry(), network.inputs()).at(0);
}

MakeNetwork node(const std::string& op, const Attributes& attributes = {}) {
  return [=](const Inputs& inputs) { return single_node(op, attributes, inputs); };
}

/// Takes each operand's codes, scales and zero points. The second operand has them along `axis`.
MakeNetwork dequantized(const std::string& op, std::int64_t axis, const Attributes& attributes = {}) {
  return [=](const Inputs& inputs) {
    Network network;
    std::vector<std::string> names;
    for (const Input& input : inputs) names.push_back(network.add(input));
    const std::string left = network.add("DequantizeLinear", {names[0], names[1], names[2]});
    const std::string right = network.add("DequantizeLinear", {names[3], names[4], names[5]}, {{"axis", axis}});
    network.add(op, {left, right}, attributes);
    return network;
  };
}

std::ptrdiff_t byte_tiles(const Plan& plan) {
  return std::ranges::count_if(plan.encoding.dispatches, [](const Dispatch& dispatch) {
    return dispatch.label.find(" int8 ") != std::string::npos;
  });
}

/// Seeded operands of MatMulInteger or ConvInteger, of either sign, with zero points of every kind.
class Cases {  // NOLINT(bugprone-random-generator-seed): every run must see the same numbers.
 public:
  std::int64_t one_of(const Shape& choices) { return choices[random_() % choices.size()]; }

  Inputs operands(const Shape& left, const Shape& right, const Shape& left_zeros, const Shape& right_zeros) {
    const auto any_type = [&] { return one_of({0, 1}) == 0 ? DataType::int8 : DataType::uint8; };
    const auto perhaps_known = [&](const Input& input) { return one_of({0, 1}) == 0 ? input : weight(input); };
    const auto zero_points = [&](const Shape& shape, DataType type) {
      const std::int64_t kind = one_of({0, 1, 2, 3});
      if (kind < 2) return number(kind == 0 ? 0 : type == DataType::int8 ? -128 : 128, type);
      return perhaps_known(codes(kind == 2 ? Shape() : shape, type));
    };
    const DataType first = any_type();
    const DataType second = any_type();
    return {codes(left, first), perhaps_known(codes(right, second)), zero_points(left_zeros, first),
            zero_points(right_zeros, second)};
  }

  std::pair<MakeNetwork, Inputs> matmul() {
    const std::int64_t m = one_of({1, 3, 37});
    const std::int64_t n = one_of({1, 24, 35});
    const std::int64_t k = one_of({1, 7, 48, 200});
    const bool batched = one_of({0, 0, 1}) == 1;
    return {node("MatMulInteger"),
            batched ? operands({2, m, k}, {2, k, n}, {2, m, 1}, {2, 1, n}) : operands({m, k}, {k, n}, {m}, {n})};
  }

  std::pair<MakeNetwork, Inputs> convolution() {
    const std::int64_t channels = one_of({3, 16, 20});
    const std::int64_t filters = one_of({5, 16});
    const Attributes attributes{{"pads", Shape{one_of({0, 1}), one_of({0, 2}), 1, one_of({0, 1})}},
                                {"strides", Shape{one_of({1, 2}), 1}},
                                {"dilations", Shape{1, one_of({1, 2})}}};
    return {node("ConvInteger", attributes),
            operands({2, channels, 6, 7}, {filters, channels, one_of({1, 3}), one_of({1, 3})}, {}, {filters})};
  }

 private:
  std::mt19937 random_;
};

/// The reference has every case, and the device the first few.
void check_cases(int all, int on_device) {
  Cases cases;
  for (int index = 0; index < all; ++index) {
    INFO("case " << index);
    const auto [make, inputs] = index % 2 == 0 ? cases.matmul() : cases.convolution();
    const Network network = make(inputs);
    const Tensor wanted = centred_first(make, inputs);
    check_close(run_reference(network.graph(), registry(), network.inputs()).at(0), wanted, 0);
    if (index < on_device) expect(network, {.tensor = wanted});
  }
}

}  // namespace

TEST_CASE("matmuls and convolutions of bytes are exact, with any signs and zero points", "[ops][bytes]") {
  check_cases(300, 4);
}

TEST_CASE("many more matmuls and convolutions of bytes", "[.][long][bytes]") { check_cases(100, 100); }

TEST_CASE("the longest sum of bytes is exact at their extremes, with K split", "[ops][bytes]") {
  constexpr std::int64_t k = 32768;
  const auto all = [](const Shape& shape, double code, DataType type) { return between(code, code + 1, shape, type); };
  expect("MatMulInteger", {},
         {all({2, k}, 255, DataType::uint8), weight(all({k, 1}, -128, DataType::int8)), number(0, DataType::uint8),
          number(127, DataType::int8)},
         all({2, 1}, -255.0 * 255 * k, DataType::int32));
}

TEST_CASE("dequantized operands are multiplied as bytes, unless a scale varies within a sum", "[ops][bytes]") {
  const auto operands = [](const Shape& left, const Shape& right, std::int64_t scales) {
    return Inputs{codes(left, DataType::int8),
                  number(0.02),
                  number(-128, DataType::int8),
                  weight(codes(right, DataType::int8)),
                  weight(between(0.001, 0.01, {scales})),
                  weight(between(0, 1, {scales}, DataType::int8))};
  };
  const auto check_with = [](const MakeNetwork& make, const Inputs& inputs, std::ptrdiff_t tiles) {
    const Network network = make(inputs);
    check_close(run_reference(network.graph(), registry(), network.inputs()).at(0), centred_first(make, inputs), 2e-5);
    CHECK(byte_tiles(plan_of(network)) == tiles);
    return network;
  };
  check(check_with(dequantized("Conv", 0, {{"pads", Shape{1, 1, 1, 1}}}), operands({1, 48, 5, 6}, {40, 48, 3, 3}, 40),
                   1));
  check_with(dequantized("Gemm", 0, {{"transB", 1}}), operands({9, 160}, {128, 160}, 128), 1);
  check_with(dequantized("MatMul", 1), operands({2, 9, 32}, {32, 24}, 24), 1);
  check_with(dequantized("MatMul", 0), operands({9, 32}, {32, 24}, 32), 0);
  check_with(dequantized("Conv", 1), operands({1, 16, 5, 6}, {8, 16, 3, 3}, 16), 0);
}

TEST_CASE("a convolution of bytes requantizes in its epilogue", "[passes][bytes]") {
  const Network network =
      single_node("QLinearConv", {{"pads", Shape{1, 1, 1, 1}}},
                  {codes({1, 32, 8, 8}, DataType::int8), number(0.02), number(-128, DataType::int8),
                   weight(codes({32, 32, 3, 3}, DataType::int8)), number(0.01), number(0, DataType::int8), number(0.5),
                   number(3, DataType::int8), weight(between(-99, 99, {32}, DataType::int32))});
  CHECK(byte_tiles(plan_of(network)) == 1);
  // The other takes the input to channels last.
  CHECK(plan_of(network).encoding.dispatches.size() == 2);
}

TEST_CASE("between quantized layers only codes are stored, through a pool and where branches meet", "[passes][bytes]") {
  Network n;
  const std::string zero = n.add(number(-3, DataType::int8));
  const auto decoded = [&](const std::string& x, double scale) {
    return n.add("DequantizeLinear", {x, n.add(number(scale)), zero});
  };
  const auto rounded = [&](const std::string& x, double scale) {
    return decoded(n.add("QuantizeLinear", {x, n.add(number(scale)), zero}), scale);
  };
  const auto layer = [&](const std::string& x, double scale) {
    const std::string filters = n.add(weight(codes({16, 16, 1, 1}, DataType::int8)));
    return rounded(n.add("Conv", {x, n.add("DequantizeLinear", {filters, n.add(number(0x1p-8))})}), scale);
  };
  const std::string first = layer(decoded(n.add(codes({1, 16, 6, 6}, DataType::int8)), 0.25), 0.5);
  const std::string pooled = rounded(n.add("MaxPool", {first}, {{"kernel_shape", Shape{2, 2}}}), 0.5);
  n.add("QuantizeLinear", {n.add("Add", {layer(pooled, 1), layer(pooled, 2)}), n.add(number(4)), zero});
  check(n);
  const Encoding encoding = plan_of(n).encoding;
  for (const Dispatch& dispatch : encoding.dispatches) {
    for (const Binding& binding : dispatch.bindings) {
      INFO(dispatch.label);
      if (binding.written) CHECK(encoding.tensors[binding.tensor].storage == DataType::int8);
    }
  }
}

TEST_CASE("a pool of codes whose scale is negative takes the least", "[ops][bytes]") {
  Network n;
  const std::string x =
      n.add("DequantizeLinear", {n.add(values({1, 1, 2}, {3, 5}, DataType::int8)), n.add(number(-2))});
  n.add("MaxPool", {x}, {{"kernel_shape", Shape{2}}});
  expect(n, values({1, 1, 1}, {-6}));
}

TEST_CASE("in fp16, the scales of integer sums keep their precision", "[ops][bytes]") {
  Network network;
  const auto dense = [&](const std::string& x) {
    return network.add("MatMul", {x, network.add(weight(random({32, 32})))});
  };
  // Halves hold these exactly, so the codes are the same in any precision.
  const std::string x = network.add("MatMul", {network.add(weight(values({4, 1}, {1, 0.25, 0.125, 1}))),
                                               network.add(values({1, 2}, {0, 255.0 / 256}))});
  const std::string quantized = network.add("DynamicQuantizeLinear", {x}, {}, 3);
  const std::string sums =
      network.add("MatMulInteger", {quantized, network.add(weight(codes({2, 32}, DataType::int8))), quantized + ".2"});
  const std::string tiny = network.add("Mul", {network.add(weight(between(1, 2, {32}))), network.add(number(2e-5))});
  const std::string scales = network.add("Mul", {quantized + ".1", tiny});
  dense(network.add("Mul", {network.add("Cast", {sums}, {{"to", 1}}), scales}));
  check(network);
}

TEST_CASE("what was dequantized in an earlier segment is multiplied as floats", "[ops][bytes]") {
  Network network;
  const std::string scale = network.add(number(0.125));
  const std::string rounded = network.add("QuantizeLinear", {network.add(between(0, 9, {4, 16})), scale});
  const std::string x = network.add("DequantizeLinear", {rounded, scale});
  network.add("NonZero", {x});
  const std::string weights =
      network.add("DequantizeLinear", {network.add(weight(codes({16, 8}, DataType::int8))), scale});
  network.add("MatMul", {x, weights});

  const Graph graph = network.graph();
  Context context(graph, registry(), gpu(), {});
  check_close(context.run(network.inputs()).at(1), run_reference(graph, registry(), network.inputs()).at(1), 2e-5);
  REQUIRE(context.plans().size() > 1);
  for (const Plan* const plan : context.plans()) CHECK(byte_tiles(*plan) == 0);
}

TEST_CASE("bytes that were upsampled keep their convolution whole", "[ops][bytes]") {
  Network network;
  const std::string large = network.add(
      "Resize", {network.add(codes({1, 16, 3, 4}, DataType::uint8)), "", "", network.add(list({1, 16, 6, 8}))});
  network.add("ConvInteger", {large, network.add(weight(codes({8, 16, 3, 3}, DataType::int8)))},
              {{"pads", Shape{1, 1, 1, 1}}});
  check(network);
}

}  // namespace hekla::test
