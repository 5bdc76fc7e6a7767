#include "ops/builtin.hpp"
#include "ops/elementwise/activations.hpp"
#include "ops/microsoft/contract.hpp"

namespace hekla {
namespace {

Value fast_gelu(Builder& b, const Call& call) {
  const std::optional<Value> bias = call.optional_input(1);
  return gelu_of(b, bias ? b.add(call.input(0), *bias) : call.input(0), true);
}

Value quick_gelu(Builder& b, const Call& call) {
  return b.mul(call.input(0), b.sigmoid(b.mul(call.input(0), call.real("alpha", 1.702))));
}

}  // namespace

void add_microsoft_activation_rules(Rules& rules) {
  rules.add("FastGelu", fast_gelu).checks(Contract{.inputs = {"X", "bias"}});
  rules.add("Gelu", [](Builder& b, const Call& call) { return gelu_of(b, call.input(0), false); })
      .checks(Contract{.inputs = {"X"}});
  rules.add("QuickGelu", quick_gelu).checks(Contract{.attributes = {"alpha"}, .inputs = {"X"}});
}

}  // namespace hekla
