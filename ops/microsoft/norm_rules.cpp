#include "ops/builtin.hpp"
#include "ops/microsoft/contract.hpp"
#include "ops/microsoft/standard.hpp"
#include "ops/normalize/normalize.hpp"

namespace hekla {
namespace {

Value simplified_layer_normalization(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Shape axes = axes_between(x.axis(call.integer("axis", -1)), x.rank());
  const Value normal = normalize(b, x, axes, false, call.real("epsilon", 1e-5));
  return b.mul(b.cast_as_asked(normal, call.input(1).type), call.input(1));
}

auto skip_normalization(bool centred) {
  return [centred](Builder& b, const Call& call) {
    const Value sum = plus_input(b, b.add(call.input(0), call.input(1)), call, centred ? 4 : 3);
    const Value normal = normalize(b, sum, {-1}, centred, call.real("epsilon", 1e-12));
    const Value scaled = b.mul(normal, broadcast(call.input(2), sum.shape));
    return Values{centred ? plus_input(b, scaled, call, 3) : scaled, sum, sum, sum};
  };
}

bool has_silu(const Call& call) {
  const auto activation = call.require<std::int64_t>("activation");
  if (activation != 0 && activation != 1) fail("the attribute \"activation\" cannot be {}", activation);
  return activation == 1;
}

Value group_norm_of(Builder& b, const Call& call, const Value& x) {
  const bool last = call.flag("channels_last", true);
  const Value y = standard(b, "GroupNormalization",
                           {last ? channels_first(x) : x, b.cast(call.input(1), x.type), b.cast(call.input(2), x.type)},
                           {{"num_groups", positive_attribute(call, "groups")},
                            {"epsilon", static_cast<float>(call.real("epsilon", 1e-5))}});
  const Value activated = has_silu(call) ? b.mul(y, b.sigmoid(y)) : y;
  return last ? channels_last(activated) : activated;
}

Values skip_group_norm(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  Value skip = call.input(3);
  // It may be a row of channels for each image.
  if (skip.rank() == 2) skip = unsqueeze(unsqueeze(skip, 1), 1);
  const Value sum = plus_input(b, b.add(x, broadcast(skip, x.shape)), call, 4);
  return {group_norm_of(b, call, sum), sum};
}

}  // namespace

void add_microsoft_norm_rules(Rules& rules, Rules& default_domain) {
  default_domain.add("SimplifiedLayerNormalization", simplified_layer_normalization)
      .checks(Contract{.attributes = {"axis", "epsilon"}, .fixed = {{"stash_type", 1}}, .inputs = {"X", "scale"}});
  rules.add("GroupNorm", [](Builder& b, const Call& call) { return group_norm_of(b, call, call.input(0)); })
      .checks(Contract{.attributes = {"activation", "channels_last", "epsilon", "groups"},
                       .inputs = {"X", "gamma", "beta"}},
              has_silu);
  rules.add("SkipGroupNorm", skip_group_norm)
      .checks(Contract{.attributes = {"activation", "epsilon", "groups"},
                       .fixed = {{"channels_last", 1}},
                       .inputs = {"X", "gamma", "beta", "skip", "bias"},
                       .outputs = {"Y", "S"}},
              has_silu);
  const std::vector<std::string_view> outputs{"output", "", "", "input_skip_bias_sum"};
  rules.add("SkipLayerNormalization", skip_normalization(true))
      .checks(Contract{
          .attributes = {"epsilon"}, .inputs = {"input", "skip", "gamma", "beta", "bias"}, .outputs = outputs});
  rules.add("SkipSimplifiedLayerNormalization", skip_normalization(false))
      .checks(Contract{.attributes = {"epsilon"}, .inputs = {"input", "skip", "gamma", "bias"}, .outputs = outputs});
}

}  // namespace hekla
