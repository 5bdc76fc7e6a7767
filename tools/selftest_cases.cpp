#include "tools/selftest_cases.hpp"

#include <random>

#include "backend/execution/host_tensor.hpp"

namespace hekla::tools {
namespace {

struct Operand {
  Tensor tensor;
  bool constant = false;
};

Operand as_weight(Operand operand) { return {std::move(operand.tensor), true}; }

Operand constant_list(const Shape& elements) {
  return {Tensor::of(DataType::int64, {std::ssize(elements)}, std::vector(elements.begin(), elements.end())), true};
}

// NOLINTNEXTLINE(bugprone-random-generator-seed): every run must see the same numbers.
class CaseTable {
 public:
  /// Floats are exact as halves, and integers are rounded down.
  Operand operator()(const Shape& shape, DataType type = DataType::float32, double low = -1, double high = 1) {
    Reals elements(element_count(shape));
    for (double& element : elements) element = std::uniform_real_distribution(low, high)(random_);
    if (!is_float(type)) return {make_tensor(type, shape, Reals(elements.floor()))};
    return {convert(make_tensor(DataType::float16, shape, elements), type)};
  }

  /// It is run in fp16 if its first operand is halves.
  SelfTestCase& add(std::string name, Node node, const std::vector<Operand>& operands) {
    SelfTestCase& added = cases.emplace_back(std::move(name));
    const DataType type = operands[0].tensor.type();
    added.precision = type == DataType::float16 ? Precision::fp16 : Precision::model;
    for (const auto& [tensor, constant] : operands) {
      const std::string& input = node.inputs.emplace_back("x" + std::to_string(node.inputs.size()));
      if (constant) {
        added.graph.initializers.emplace(input, tensor);
      } else {
        added.graph.inputs.push_back({.name = input, .type = tensor.type()});
        added.inputs.push_back(tensor);
      }
    }
    node.version = node.domain.empty() ? 23 : 1;
    node.outputs.insert(node.outputs.begin(), "y");
    added.graph.outputs.push_back({.name = "y"});
    added.graph.nodes.push_back(std::move(node));
    return added;
  }

  std::vector<SelfTestCase> cases;

 private:
  std::mt19937 random_;
};

Node node_of(std::string op, Attributes attributes = {}) {
  return {.op = std::move(op), .attributes = std::move(attributes)};
}

// No size is a multiple of a tile, so that every edge is met.
void add_matmuls(CaseTable& t, const Capabilities& capabilities) {
  using enum DataType;
  const auto gemm = [&](const std::string& name, std::int64_t m, std::int64_t k, DataType type) -> SelfTestCase& {
    return t.add(name, node_of("Gemm", {{"transB", 1}}),
                 {t({m, k}, type), as_weight(t({264, k}, type)), as_weight(t({264}, type))});
  };
  gemm("matmul fp16", 275, 1608, float16).all_variants = true;
  gemm("matmul fp32", 275, 600, float32).all_variants = true;
  gemm("matmul of a long K", 9, 8200, float16);
  gemm("matmul of one row", 1, 600, float32);
  if (capabilities.float64) gemm("matmul fp64", 9, 30, float64);
  t.add("matmul of integers", node_of("MatMul"), {t({37, 50}, int32, -99, 99), t({50, 41}, int32, -99, 99)});
  t.add("matmul of bytes", node_of("MatMulInteger"),
        {t({275, 1616}, uint8, 0, 256), as_weight(t({1616, 264}, int8, -128, 128)), t({}, uint8, 0, 256)})
      .all_variants = true;
  for (const std::int64_t rows : {1, 3, 16, 75}) {
    Node node = node_of("MatMulNBits", {{"K", 2112}, {"N", 264}, {"bits", 4}, {"block_size", 32}});
    node.domain = "com.microsoft";
    t.add("4-bit matmul " + std::to_string(rows) + "x264x2112", std::move(node),
          {t({rows, 2112}, float16), as_weight(t({264, 66, 16}, uint8, 0, 256)), as_weight(t({264, 66}, float16))});
  }
}

void add_convolutions(CaseTable& t, const Capabilities& capabilities) {
  using enum DataType;
  const auto convolution = [&](const std::string& name, DataType type, const Shape& weights, std::int64_t groups) {
    const std::int64_t pad = weights[2] / 2;
    t.add(name, node_of("Conv", {{"group", groups}, {"pads", Shape{pad, pad, pad, pad}}}),
          {t({2, groups * weights[1], 23, 19}, type), as_weight(t(weights, type))});
  };
  convolution("convolution fp16", float16, {136, 32, 3, 3}, 1);
  convolution("convolution fp32", float32, {136, 32, 3, 3}, 1);
  convolution("convolution of 3 channels", float16, {64, 3, 7, 7}, 1);
  convolution("depthwise convolution", float32, {24, 1, 3, 3}, 24);
  convolution("grouped convolution", float32, {32, 4, 3, 3}, 8);
  t.add("convolution of bytes", node_of("ConvInteger", {{"pads", Shape{1, 1, 1, 1}}}),
        {t({2, 32, 23, 19}, int8, -128, 128), as_weight(t({136, 32, 3, 3}, int8, -128, 128)),
         as_weight(t({}, int8, 9, 10))});
  if (capabilities.float64) convolution("convolution fp64", float64, {4, 3, 3, 3}, 1);
}

void add_attention(CaseTable& t) {
  const auto attention = [&](const std::string& name, DataType type, std::int64_t queries, std::int64_t keys,
                             std::int64_t size) {
    t.add(name, node_of("Attention", {{"is_causal", queries == keys ? 1 : 0}}),
          {t({1, 4, queries, size}, type, -2, 2), t({1, 2, keys, size}, type, -2, 2), t({1, 2, keys, size}, type)});
  };
  attention("causal attention fp16", DataType::float16, 150, 150, 64);
  attention("causal attention fp32", DataType::float32, 150, 150, 24);
  attention("attention of one query", DataType::float16, 1, 1100, 128);
  attention("attention of one query fp32", DataType::float32, 1, 100, 80);
}

void add_others(CaseTable& t) {
  using enum DataType;
  t.add("softmax", node_of("Softmax"), {t({37, 200}, float32, -9, 9)});
  t.add("softmax of long rows", node_of("Softmax"), {t({2, 50000}, float32, -9, 9)});
  t.add("layer norm", node_of("LayerNormalization"), {t({37, 768}), as_weight(t({768}))});
  t.add("sum of rows", node_of("ReduceSum"), {t({37, 200}), constant_list({1})});
  t.add("sum of all", node_of("ReduceSum"), {t({300, 700}, float32, 0, 1)});
  t.add("arg-max", node_of("ArgMax", {{"axis", 1}}), {t({37, 200})});
  t.add("elementwise fp32", node_of("Gelu"), {t({37, 200}, float32, -9, 9)});
  t.add("elementwise fp16", node_of("Mul"), {t({37, 199}, float16), t({199}, float16)});
  t.add("elementwise int8", node_of("Add"), {t({37, 199}, int8, -60, 60), t({199}, int8, -60, 60)});
  t.add("elementwise int64", node_of("Mul"), {t({199}, int64, -9e6, 9e6), t({199}, int64, -9e6, 9e6)});
  t.add("transpose", node_of("Transpose"), {t({700, 900})});
  t.add("padding", node_of("Pad"), {t({9, 11}), constant_list({1, 2, 3, 4})});
  t.add("pool", node_of("MaxPool", {{"kernel_shape", Shape{3, 3}}}), {t({2, 8, 23, 19})});
  t.add("resize", node_of("Resize", {{"mode", "linear"}}),
        {t({2, 8, 9, 7}), as_weight(t({0})), as_weight(t({0})), constant_list({2, 8, 23, 19})});
  t.add("regions", node_of("RoiAlign"), {t({1, 8, 23, 19}), t({5, 4}, float32, 0, 18), t({5}, int64, 0, 1)});
  for (const char* const op : {"Identity", "Sinh"}) {
    Graph& graph = t.add(std::string("dynamic range after ") + op, node_of(op), {t({37, 27}, float32, -9, 9)}).graph;
    graph.nodes.push_back(
        {.op = "DynamicQuantizeLinear", .version = 23, .inputs = {"y"}, .outputs = {"codes", "scale", "zero point"}});
    graph.outputs[0].name = "scale";
  }
  t.add("gather", node_of("Gather"), {t({37, 200}), t({50}, int64, 0, 37)});
  t.add("scatter", node_of("ScatterElements"), {t({37, 200}), t({1, 200}, int64, 0, 37), t({1, 200})});
  t.add("cumulative sum", node_of("CumSum"), {t({7, 900}), as_weight(t({}, int64, 1, 2))});
  t.add("top-k", {.op = "TopK", .outputs = {"indices"}}, {t({7, 900}), constant_list({20})});
  t.add("recurrence", node_of("LSTM", {{"hidden_size", 24}}),
        {t({9, 2, 16}), as_weight(t({1, 96, 16})), as_weight(t({1, 96, 24}, float32, -0.3, 0.3))})
      .varies = false;
}

}  // namespace

std::vector<SelfTestCase> selftest_cases(const Capabilities& capabilities) {
  CaseTable table;
  add_matmuls(table, capabilities);
  add_convolutions(table, capabilities);
  add_attention(table);
  add_others(table);
  return std::move(table.cases);
}

}  // namespace hekla::tools
