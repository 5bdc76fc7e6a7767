#include "ops/microsoft/standard.hpp"

#include "ops/builtin.hpp"
#include "ops/recurrent/activations.hpp"

namespace hekla {
namespace {

Registry standard_operators() {
  Registry registry = Activations::rules();
  Rules rules(registry);
  for (const auto add : {add_matmul_rules, add_normalize_rules, add_pool_rules, add_quantize_rules, add_recurrent_rules,
                         add_reduce_rules})
    add(rules);
  return registry;
}

}  // namespace

Values standard_outputs(Builder& b, const Node& node, OptionalValues inputs) {
  static const Registry operators = standard_operators();
  return operators.rule(node)(b.lowering(), Call(node, std::move(inputs), {}));
}

Value standard(Builder& b, std::string op, OptionalValues inputs, Attributes attributes) {
  const Node node{.op = std::move(op), .version = Rules::last_opset, .attributes = std::move(attributes)};
  return standard_outputs(b, node, std::move(inputs))[0];
}

Value rounded_steps(Builder& b, const Value& steps, const Value& zero_point) {
  return standard(b, "QuantizeLinear", {steps, b.filled({}, 1, steps.type), zero_point});
}

std::vector<std::string_view> window_attributes(std::vector<std::string_view> more) {
  more.insert(more.end(), {"auto_pad", "dilations", "kernel_shape", "pads", "strides"});
  return more;
}

Value plus_input(Builder& b, const Value& x, const Call& call, std::size_t index) {
  const std::optional<Value> term = call.optional_input(index);
  return term ? b.add(x, broadcast(*term, x.shape)) : x;
}

}  // namespace hekla
