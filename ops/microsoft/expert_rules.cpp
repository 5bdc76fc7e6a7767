#include "ops/builtin.hpp"
#include "ops/elementwise/activations.hpp"
#include "ops/gather/gather.hpp"
#include "ops/matmul/gemv_rows.hpp"
#include "ops/microsoft/contract.hpp"
#include "ops/microsoft/packed_rows.hpp"
#include "ops/normalize/softmax.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/sort/sort.hpp"

namespace hekla {
namespace {

std::string_view expert_activation(const Call& call) {
  return call.choice("activation_type", {"relu", "gelu", "silu", "swiglu", "identity"});
}

/// How the first layer holds both halves of SwiGLU: 0 not at all, 1 interleaved, 2 one after the other.
std::int64_t swiglu_fusion(const Call& call) {
  const std::int64_t fusion = call.integer("swiglu_fusion", 0);
  if (fusion < 0 || fusion > 2) fail("swiglu_fusion cannot be {}", fusion);
  return fusion;
}

std::int64_t expert_bits(const Call& call) { return bits_attribute(call, "expert_weight_bits"); }

/// ONNX Runtime's model builder leaves the attribute out where it prepacks. Then only the shapes tell: the scales have
/// a row for each output feature, and the codes do not.
void refuse_prepacked(const Call& call) {
  bool prepacked = call.integer("weights_prepacked", 0) > 0;
  for (const std::size_t input : {2, 5, 8}) {
    const std::optional<Value> codes = call.optional_input(input);
    const std::optional<Value> scales = call.optional_input(input + 1);
    if (codes && scales && codes->rank() == 3 && scales->rank() > 1 && codes->size(1) != scales->size(1))
      prepacked = true;
  }
  if (!prepacked) return;
  throw Error("the weights are prepacked for CUDA; build the model for the CPU, or with qmoe_weights_prepacked=0",
              Cause::unsupported);
}

/// The layers of a MoE or a QMoE node, for the experts that each token has chosen.
class Experts {
 public:
  Experts(Builder& b, const Call& call, Value chosen)
      : b_(b), call_(call), quantized_(call.node().op == "QMoE"), chosen_(std::move(chosen)) {}

  [[nodiscard]] bool has_layer(std::size_t layer) const { return call_.optional_input(first_input(layer)).has_value(); }

  /// Takes and gives [token, choice, feature].
  [[nodiscard]] Value apply(std::size_t layer, const Value& x) const {
    const Value weights = weights_of(layer, x);
    Value y = expert_matmul(b_, x, weights, chosen_);
    const std::optional<Value> bias = call_.optional_input(first_input(layer) + (quantized_ ? 2 : 1));
    return bias ? b_.add(y, gather(b_, b_.reshape(*bias, {weights.size(0), weights.size(1)}), chosen_, 0)) : y;
  }

 private:
  [[nodiscard]] std::size_t first_input(std::size_t layer) const { return 2 + layer * (quantized_ ? 3 : 2); }

  /// [expert, output feature, input feature]. An older MoE names the last two sizes the other way round.
  [[nodiscard]] Value weights_of(std::size_t layer, const Value& x) const {
    const Value& given = call_.input(first_input(layer));
    const std::int64_t experts = call_.input(1).size(-1);
    const std::int64_t k = x.size(-1);
    const std::int64_t count = given.count() * (quantized_ ? 8 / expert_bits(call_) : 1);
    if (given.rank() != 3 || given.size(0) != experts || k == 0 || count % (experts * k) != 0)
      fail("weights of shape {} do not fit {} experts of {} features", to_string(given.shape), experts, k);
    const Sizes shape{experts, count / (experts * k), k};
    if (!quantized_) return b_.reshape(given, shape);
    refuse_prepacked(call_);
    if (given.size(1) != shape[1]) fail("weights of shape {} do not have {} rows", to_string(given.shape), shape[1]);
    const std::int64_t block_size = call_.integer("block_size", 0) > 0 ? call_.integer("block_size", 0) : k;
    if (k % block_size != 0) fail("blocks of {} do not divide {} features", block_size, k);
    const PackedRows packed{.bits = expert_bits(call_),
                            .rows = count / k,
                            .blocks = k / block_size,
                            .block_size = block_size,
                            .bytes = given,
                            .scales = call_.input(first_input(layer) + 1),
                            .zero_points = call_.optional_input(11 + layer)};
    return b_.reshape(dequantize_rows(b_, packed, x.type), shape);
  }

  Builder& b_;
  const Call& call_;
  bool quantized_;
  Value chosen_;
};

Value swiglu(Builder& b, const Call& call, Value gate, Value linear) {
  if (const std::optional<float> limit = call.find<float>("swiglu_limit")) {
    gate = b.min(gate, *limit);
    linear = b.clamp(linear, -*limit, *limit);
  }
  const Value swish = b.mul(gate, b.sigmoid(b.mul(gate, call.real("activation_alpha", 1))));
  return b.mul(swish, b.add(linear, call.real("activation_beta", 0)));
}

Value hidden_layer(Builder& b, const Call& call, const Experts& experts, const Value& x) {
  const std::string_view activation = expert_activation(call);
  Value y = experts.apply(0, x);
  if (activation == "swiglu") {
    if (experts.has_layer(2)) return swiglu(b, call, y, experts.apply(2, x));
    const Size half = y.size(2) / 2;
    if (swiglu_fusion(call) == 0 || y.size(2) % 2 != 0) fail("swiglu needs fc3, or swiglu_fusion and twice the rows");
    return swiglu_fusion(call) == 1 ? swiglu(b, call, slice(y, 2, 0, half, 2), slice(y, 2, 1, half, 2))
                                    : swiglu(b, call, slice(y, 2, 0, half), slice(y, 2, half, half));
  }
  if (activation == "relu") y = b.max(y, 0.0);
  if (activation == "gelu") y = gelu_of(b, y, true);
  if (activation == "silu") y = b.mul(y, b.sigmoid(y));
  return experts.has_layer(2) ? b.mul(y, experts.apply(2, x)) : y;
}

Value mixture_of_experts(Builder& b, const Call& call) {
  const Value& given = call.input(0);
  require_float(given);
  const Size tokens = given.count(0, given.axis(-1));
  const std::int64_t count = call.input(1).size(-1);
  const std::int64_t k = call.integer("k", 1);
  if (k < 1 || k > count) fail("{} of {} experts cannot be chosen", k, count);
  const Value scores = b.reshape(call.input(1), {tokens, count});
  const Value chosen = sorted_positions(b, scores, 1, k, Direction::descending);

  const Value shares = call.flag("normalize_routing_weights") ? softmax(b, gather_elements(b, scores, chosen, 1), {1})
                                                              : gather_elements(b, softmax(b, scores, {1}), chosen, 1);

  const Experts experts(b, call, chosen);
  const Value x = broadcast(b.reshape(given, {tokens, 1, given.size(-1)}), {tokens, k, given.size(-1)});
  const Value y = experts.apply(1, hidden_layer(b, call, experts, x));
  return b.reshape(reduce(b, Reduction::sum, b.mul(y, unsqueeze(shares, 2)), {1}), given.shape);
}

}  // namespace

void add_microsoft_expert_rules(Rules& rules) {
  Contract contract{.attributes = {"k", "normalize_routing_weights", "activation_type", "activation_alpha",
                                   "activation_beta", "swiglu_fusion", "swiglu_limit"},
                    .fixed = {{"use_sparse_mixer", 0}, {"swiglu_limit_after_activation", 0}},
                    .inputs = {"input", "router_probs", "fc1", "fc1_bias", "fc2", "fc2_bias", "fc3", "fc3_bias"}};
  rules.add("MoE", mixture_of_experts).checks(contract, expert_activation, swiglu_fusion);
  contract.attributes.insert(contract.attributes.end(),
                             {"expert_weight_bits", "block_size", "accuracy_level", "weights_prepacked"});
  contract.fixed.emplace("quant_type", "int");
  contract.inputs = {"input",    "router_probs", "fc1",        "fc1_scales", "fc1_bias",  "fc2",       "fc2_scales",
                     "fc2_bias", "fc3",          "fc3_scales", "fc3_bias",   "fc1_zeros", "fc2_zeros", "fc3_zeros"};
  rules.add("QMoE", mixture_of_experts)
      .checks(contract, expert_activation, swiglu_fusion, expert_bits, refuse_prepacked);
}

}  // namespace hekla
