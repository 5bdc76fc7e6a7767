#include "backend/plan/wiring.hpp"

namespace hekla {

Wiring::Wiring(const Graph& graph) {
  const auto number = [&](std::string_view name) { return numbers.try_emplace(name, numbers.size()).first->second; };
  for (const TensorInfo& input : graph.inputs) number(input.name);
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.inputs) ends.push_back(number(name));
    for (const std::string& name : node.outputs) ends.push_back(number(name));
    starts.push_back(ends.size());
  }
  for (const auto& [name, weight] : graph.initializers) number(name);
  initializers.resize(numbers.size());
  for (const auto& [name, weight] : graph.initializers) initializers[number(name)] = &weight;
}

}  // namespace hekla
