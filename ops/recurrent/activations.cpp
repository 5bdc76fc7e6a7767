#include "ops/recurrent/activations.hpp"

#include <algorithm>
#include <cctype>

#include "ops/builtin.hpp"
#include "ops/rules.hpp"

namespace hekla {
namespace {

struct Kind {
  std::string_view name;
  int parameters = 0;  ///< Alpha, then beta.
};

constexpr auto kinds = std::to_array<Kind>({{"Relu"},
                                            {"Tanh"},
                                            {"Sigmoid"},
                                            {"Softsign"},
                                            {"Softplus"},
                                            {"LeakyRelu", 1},
                                            {"ThresholdedRelu", 1},
                                            {"Elu", 1},
                                            {"HardSigmoid", 2},
                                            {"Affine", 2},
                                            {"ScaledTanh", 2}});

// Exporters write these names in lower case too.
const Kind& kind_named(std::string_view name) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  const auto* const found = std::ranges::find_if(
      kinds, [&](const Kind& kind) { return std::ranges::equal(kind.name, name, {}, lower, lower); });
  if (found == kinds.end()) fail("the activation {} is not supported", name);
  return *found;
}

bool is_same(const Node& a, const Node& b) {
  const auto number = [](const auto& attribute) { return std::get<float>(attribute.second); };
  return a.op == b.op && std::ranges::equal(a.attributes, b.attributes, {}, number, number);
}

}  // namespace

Registry Activations::rules() {
  Registry registry;
  Rules rules(registry);
  add_activation_rules(rules);
  add_arithmetic_rules(rules);
  // These two have left ONNX as operators.
  rules.add("Affine", [](Builder& b, const Call& call) {
    return b.add(b.mul(call.input(0), call.real("alpha", 1)), call.real("beta", 0));
  });
  rules.add("ScaledTanh", [](Builder& b, const Call& call) {
    return b.mul(b.tanh(b.mul(call.input(0), call.require<float>("beta"))), call.require<float>("alpha"));
  });
  return registry;
}

Activations::Activations(const Registry& operators, const Call& call, const std::vector<std::string>& usual,
                         std::int64_t directions)
    : operators_(operators), per_direction_(usual.size()) {
  const auto given = call.find<std::vector<std::string>>("activations");
  const std::size_t count = directions * per_direction_;
  if (given && given->size() < count) fail("there are too few activations");
  for (std::size_t index = 0; index < count; ++index) {
    const Kind& kind = kind_named(given ? (*given)[index] : usual[index % per_direction_]);
    nodes_.push_back({.op = std::string(kind.name), .version = Rules::last_opset});
  }
  // Each activation that takes a parameter takes the next of its list.
  for (const auto& [name, needed] : {std::pair("alpha", 1), std::pair("beta", 2)}) {
    const auto list = call.find<std::vector<float>>(std::string("activation_") + name).value_or(std::vector<float>());
    auto next = list.begin();
    for (Node& node : nodes_) {
      if (next != list.end() && kind_named(node.op).parameters >= needed) node.attributes[name] = *next++;
    }
  }
}

bool Activations::are(std::span<const std::string> names) const {
  std::size_t index = 0;
  return std::ranges::all_of(nodes_, [&](const Node& node) { return node.op == names[index++ % per_direction_]; });
}

Value Activations::apply(Builder& b, std::size_t which, const Value& x) const {
  const Node& first = nodes_[which];
  const Node& last = nodes_[nodes_.size() - per_direction_ + which];
  if (is_same(first, last)) return apply(b, first, x);
  return b.select(along_axis(b.constant(Shape{1, 0}, DataType::boolean), x, -3), apply(b, first, x), apply(b, last, x));
}

Value Activations::apply(Builder& b, const Node& activation, const Value& x) const {
  return operators_.rule(activation)(b.lowering(), Call(activation, {x}, {}))[0];
}

}  // namespace hekla
