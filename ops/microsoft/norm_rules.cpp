#include "ops/builtin.hpp"
#include "ops/microsoft/contract.hpp"
#include "ops/normalize/normalize.hpp"

namespace hekla {
namespace {

Value simplified_layer_normalization(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Shape axes = axes_between(x.axis(call.integer("axis", -1)), x.rank());
  const Value normal = normalize(b, x, axes, false, call.real("epsilon", 1e-5));
  return b.mul(b.cast_as_asked(normal, call.input(1).type), call.input(1));
}

Value plus_input(Builder& b, const Value& x, const Call& call, std::size_t index) {
  const std::optional<Value> term = call.optional_input(index);
  return term ? b.add(x, broadcast(*term, x.shape)) : x;
}

auto skip_normalization(bool centred) {
  return [centred](Builder& b, const Call& call) {
    const Value sum = plus_input(b, b.add(call.input(0), call.input(1)), call, centred ? 4 : 3);
    const Value normal = normalize(b, sum, {-1}, centred, call.real("epsilon", 1e-12));
    const Value scaled = b.mul(normal, broadcast(call.input(2), sum.shape));
    return Values{centred ? plus_input(b, scaled, call, 3) : scaled, sum, sum, sum};
  };
}

}  // namespace

void add_microsoft_norm_rules(Rules& rules, Rules& default_domain) {
  default_domain.add("SimplifiedLayerNormalization", simplified_layer_normalization)
      .checks(Contract{.attributes = {"axis", "epsilon"}, .fixed = {{"stash_type", 1}}, .inputs = {"X", "scale"}});
  const std::vector<std::string_view> outputs{"output", "", "", "input_skip_bias_sum"};
  rules.add("SkipLayerNormalization", skip_normalization(true))
      .checks(Contract{
          .attributes = {"epsilon"}, .inputs = {"input", "skip", "gamma", "beta", "bias"}, .outputs = outputs});
  rules.add("SkipSimplifiedLayerNormalization", skip_normalization(false))
      .checks(Contract{.attributes = {"epsilon"}, .inputs = {"input", "skip", "gamma", "bias"}, .outputs = outputs});
}

}  // namespace hekla
