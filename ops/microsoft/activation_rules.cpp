#include "ops/builtin.hpp"
#include "ops/elementwise/activations.hpp"
#include "ops/microsoft/contract.hpp"
#include "ops/microsoft/standard.hpp"

namespace hekla {
namespace {

auto bias_gelu(bool by_tanh) {
  return [by_tanh](Builder& b, const Call& call) { return gelu_of(b, plus_input(b, call.input(0), call, 1), by_tanh); };
}

Value bias_split_gelu(Builder& b, const Call& call) {
  const Value x = plus_input(b, call.input(0), call, 1);
  const Values halves = split_along(x, -1, Sizes(2, x.size(-1) / 2));
  return b.mul(halves[0], gelu_of(b, halves[1], false));
}

Value bias_add(Builder& b, const Call& call) { return plus_input(b, plus_input(b, call.input(0), call, 1), call, 2); }

/// The rows of the bias repeat one by one if `is_inner_broadcast`, and otherwise all together.
Value bias_softmax(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Value& bias = call.input(1);
  if (x.count() == 0) return x;
  const Size width = x.count(x.axis(call.integer("axis", 1)), x.rank());
  if (bias.count() == 0 || bias.count() % width != 0 || x.count() % bias.count() != 0)
    fail("a bias of shape {} does not fit {}", to_string(bias.shape), to_string(x.shape));
  const std::int64_t repeated = call.require<std::int64_t>("is_inner_broadcast") != 0 ? 1 : 0;
  Sizes shape{bias.count() / width, width};
  const Value rows = unsqueeze(b.reshape(bias, shape), repeated);
  shape.insert(shape.begin() + repeated, x.count() / bias.count());
  return b.reshape(standard(b, "Softmax", {b.add(b.reshape(x, shape), rows)}), x.shape);
}

Value quick_gelu(Builder& b, const Call& call) {
  return b.mul(call.input(0), b.sigmoid(b.mul(call.input(0), call.real("alpha", 1.702))));
}

}  // namespace

void add_microsoft_activation_rules(Rules& rules) {
  rules.add("BiasAdd", bias_add).checks(Contract{.inputs = {"X", "bias", "skip"}});
  rules.add("BiasGelu", bias_gelu(false)).checks(Contract{.inputs = {"A", "B"}});
  rules.add("BiasSoftmax", bias_softmax)
      .checks(Contract{.attributes = {"axis", "is_inner_broadcast"}, .inputs = {"data", "bias"}});
  rules.add("BiasSplitGelu", bias_split_gelu).checks(Contract{.inputs = {"X", "bias"}});
  rules.add("FastGelu", bias_gelu(true)).checks(Contract{.inputs = {"X", "bias"}});
  rules.add("Gelu", bias_gelu(false)).checks(Contract{.inputs = {"X"}});
  rules.add("QuickGelu", quick_gelu).checks(Contract{.attributes = {"alpha"}, .inputs = {"X"}});
}

}  // namespace hekla
