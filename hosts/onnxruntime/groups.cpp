#include "hosts/onnxruntime/groups.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "hosts/onnxruntime/translation.hpp"

namespace hekla::ort {
namespace {

using NodeIds = std::unordered_set<std::size_t>;

/// A node's stage counts the unclaimed stretches on the longest way to it, and a group is a stage.
std::vector<Group> stages_of(const std::vector<Ort::ConstNode>& nodes, const NodeIds& claimed) {
  // The first stage that may read each value. The graph's own inputs are there from the start.
  std::unordered_map<std::string, std::size_t> ready;
  std::unordered_map<std::string, bool> made_by_us;
  std::vector<Group> groups;
  for (const Ort::ConstNode& node : nodes) {
    const bool ours = claimed.contains(node.GetId());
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

/// The runtime leaves a value out of a fused node's inputs if only subgraphs read it. Returns the nodes around those.
NodeIds cut_off_in(const Group& group) {
  std::unordered_set<std::string> present;
  for (const Ort::ConstNode& node : group) {
    for (const auto& names : {names_of(node.GetInputs()), names_of(node.GetOutputs())}) {
      present.insert(names.begin(), names.end());
    }
  }
  const auto is_lacking = [&](const Ort::ConstValueInfo& value) {
    return !value.IsConstantInitializer() && !present.contains(value.GetName());
  };
  NodeIds found;
  for (const Ort::ConstNode& node : group) {
    if (std::ranges::any_of(node.GetImplicitInputs(), is_lacking)) found.insert(node.GetId());
  }
  return found;
}

}  // namespace

std::vector<Group> groups_of(const Ort::ConstGraph& graph) {
  const Opsets opsets = opsets_of(graph);
  const std::vector<Ort::ConstNode> nodes = graph.GetNodes();
  NodeIds claimed;
  for (const Ort::ConstNode& node : nodes) {
    if (is_supported(node, opsets)) claimed.insert(node.GetId());
  }
  for (;;) {
    std::vector<Group> groups = stages_of(nodes, claimed);
    const std::size_t before = claimed.size();
    for (const Group& group : groups) {
      for (const std::size_t id : cut_off_in(group)) claimed.erase(id);
    }
    if (claimed.size() == before) return groups;
  }
}

bool is_within_a_group(const Ort::ConstGraph& graph) {
  const Ort::ConstNode parent = graph.GetParentNode();
  if (parent == nullptr || !is_supported(parent, opsets_of(graph))) return false;
  const Ort::ConstGraph outer = parent.GetGraph();
  const auto holds_parent = [&](const Group& group) {
    return std::ranges::count(group, parent.GetId(), &Ort::ConstNode::GetId) > 0;
  };
  return is_within_a_group(outer) || std::ranges::any_of(groups_of(outer), holds_parent);
}

}  // namespace hekla::ort
