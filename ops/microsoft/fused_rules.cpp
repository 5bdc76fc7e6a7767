// Matmuls, convolutions and pools that ONNX Runtime has joined with their neighbours, or given other layouts.

#include "ops/builtin.hpp"
#include "ops/elementwise/activations.hpp"
#include "ops/matmul/matmul.hpp"
#include "ops/microsoft/contract.hpp"
#include "ops/microsoft/standard.hpp"

namespace hekla {
namespace {

/// The activation of a FusedConv, as a node. Its parameters come as one list.
Node convolution_activation(const Call& call) {
  const std::string_view op =
      call.choice("activation", {"", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip", "HardSigmoid", "HardSwish"});
  std::vector<std::string> names;
  if (op == "LeakyRelu") names = {"alpha"};
  if (op == "Clip") names = {"min", "max"};
  if (op == "HardSigmoid") names = {"alpha", "beta"};
  const auto values = call.find<std::vector<float>>("activation_params").value_or(std::vector<float>());
  if (values.size() < names.size()) fail("{} needs {} activation_params, not {}", op, names.size(), values.size());
  Node node{.op = std::string(op), .version = Rules::last_opset};
  for (std::size_t index = 0; index < names.size(); ++index) node.attributes[names[index]] = values[index];
  return node;
}

/// That of a FusedGemm, whose parameters keep their names.
Node gemm_activation(const Call& call) {
  const std::string_view op =
      call.choice("activation", {"", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSigmoid", "Elu", "Selu", "Softplus",
                                 "Softsign", "ThresholdedRelu", "ScaledTanh"});
  Node node{.op = std::string(op), .version = Rules::last_opset};
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    if (const auto value = call.find<float>("activation_" + name)) node.attributes[name] = *value;
  }
  return node;
}

Value activated(Builder& b, const Node& activation, const Value& x) {
  return activation.op.empty() ? x : standard_outputs(b, activation, {x})[0];
}

Value fused_convolution(Builder& b, const Call& call) {
  const Value y = standard(b, "Conv", {call.input(0), call.input(1), call.optional_input(2)}, call.node().attributes);
  return activated(b, convolution_activation(call), plus_input(b, y, call, 3));
}

Value nhwc_convolution(Builder& b, const Call& call) {
  return channels_last(standard(b, "Conv",
                                {channels_first(call.input(0)), channels_first(call.input(1)), call.optional_input(2)},
                                call.node().attributes));
}

Value nhwc_max_pool(Builder& b, const Call& call) {
  return channels_last(standard(b, "MaxPool", {channels_first(call.input(0))}, call.node().attributes));
}

Value fused_gemm(Builder& b, const Call& call) {
  const Value y = standard(b, "Gemm", {call.input(0), call.input(1), call.optional_input(2)}, call.node().attributes);
  return activated(b, gemm_activation(call), y);
}

Value fused_matmul(Builder& b, const Call& call) {
  const auto operand = [&](std::size_t index, const std::string& letter) {
    Value x = call.input(index);
    if (x.rank() < 2) return x;
    if (call.flag("transBatch" + letter)) x = move_axis(x, 0, -2);
    return call.flag("trans" + letter) ? move_axis(x, -1, -2) : x;
  };
  const Value y = matmul(b, operand(0, "A"), operand(1, "B"));
  require_float(y);
  const double alpha = call.real("alpha", 1);
  return alpha == 1 ? y : b.mul(y, alpha);
}

Value gemm_fast_gelu(Builder& b, const Call& call) {
  return gelu_of(b, plus_input(b, matmul(b, call.input(0), call.input(1)), call, 2), true);
}

}  // namespace

void add_microsoft_fused_rules(Rules& rules, Rules& default_domain) {
  rules.add("FusedConv", fused_convolution)
      .checks(Contract{.attributes = window_attributes({"group", "activation", "activation_params"}),
                       .inputs = {"X", "W", "B", "Z"}},
              convolution_activation);
  rules.add("FusedGemm", fused_gemm)
      .checks(Contract{.attributes = {"alpha", "beta", "transA", "transB", "activation", "activation_alpha",
                                      "activation_beta", "activation_gamma"},
                       .inputs = {"A", "B", "C"}},
              gemm_activation);
  rules.add("FusedMatMul", fused_matmul)
      .checks(
          Contract{.attributes = {"alpha", "transA", "transB", "transBatchA", "transBatchB"}, .inputs = {"A", "B"}});
  rules.add("GemmFastGelu", gemm_fast_gelu).checks(Contract{.inputs = {"X", "W", "bias"}});
  rules.add("NhwcConv", nhwc_convolution)
      .checks(Contract{.attributes = window_attributes({"group"}), .inputs = {"X", "W", "B"}});
  rules.add("NhwcMaxPool", nhwc_max_pool)
      .checks(Contract{.attributes = window_attributes({"ceil_mode"}), .inputs = {"x"}});
  // A session on a GPU saves these where it left some nodes to the CPU.
  for (const char* const name : {"MemcpyFromHost", "MemcpyToHost"}) {
    default_domain.add(name, [](Builder& /*b*/, const Call& call) { return call.any_input(0); })
        .checks(Contract{.inputs = {"X"}});
  }
}

}  // namespace hekla
