#include "hosts/onnxruntime/groups.hpp"

#include <algorithm>
#include <unordered_map>

#include "hosts/onnxruntime/translation.hpp"

namespace hekla::ort {
namespace {

/// The runtime leaves a value out of a fused node's inputs if only subgraphs read it. Whether another node of the
/// group would read it cannot be known when the subgraphs are offered, without the graph around them.
bool is_self_contained(const Ort::ConstNode& node) {
  std::vector<std::string> given = names_of(node.GetInputs());
  // At that time, too, only the subgraphs know which of those values are weights.
  for (const auto& [name, subgraph] : node.GetSubgraphs()) {
    for (const Ort::ConstNode& inner : subgraph.GetNodes()) {
      for (const Ort::ConstValueInfo& value : reads_of(inner)) {
        if (value.IsFromOuterScope() && value.IsConstantInitializer()) given.push_back(value.GetName());
      }
    }
  }
  return std::ranges::all_of(names_of(node.GetImplicitInputs()),
                             [&](const std::string& name) { return std::ranges::count(given, name) > 0; });
}

bool is_claimed(const Ort::ConstNode& node, const Opsets& opsets) {
  return is_self_contained(node) && is_supported(node, opsets);
}

}  // namespace

// A node's stage counts the unclaimed stretches on the longest path to it, and a group is a stage.
std::vector<Group> groups_of(const Ort::ConstGraph& graph) {
  const Opsets opsets = opsets_of(graph);
  // The body of a loop or a branch is offered first. Fused, it would keep the node around it from being claimed.
  const Ort::ConstNode parent = graph.GetParentNode();
  if (parent != nullptr && is_claimed(parent, opsets)) return {};

  // The first stage that may read each value. The graph's own inputs are there from the start.
  std::unordered_map<std::string, std::size_t> ready;
  std::unordered_map<std::string, bool> made_by_us;
  std::vector<Group> groups;
  for (const Ort::ConstNode& node : graph.GetNodes()) {
    const bool ours = is_claimed(node, opsets);
    std::size_t stage = 0;
    for (const std::string& name : names_of(reads_of(node))) {
      stage = std::max(stage, ready[name] + (!ours && made_by_us[name] ? 1 : 0));
    }
    for (const std::string& name : names_of(node.GetOutputs())) {
      ready[name] = stage;
      made_by_us[name] = ours;
    }
    if (!ours) continue;
    groups.resize(std::max(groups.size(), stage + 1));
    groups[stage].push_back(node);
  }
  return groups;
}

}  // namespace hekla::ort
