#include "backend/execution/registry.hpp"

namespace hekla {
namespace {

using Refusals = std::map<std::string, std::vector<const Node*>>;

void collect_refusals(const Registry& registry, const Graph& graph, Refusals& refusals) {
  for (const Node& node : graph.nodes) {
    try {
      std::ignore = registry.rule(node);
    } catch (const Error& error) {
      refusals[error.what()].push_back(&node);
    }
    for (const Graph* const subgraph : subgraphs(node)) collect_refusals(registry, *subgraph, refusals);
  }
}

}  // namespace

void Registry::add(std::string domain, std::string name, Operator entry) {
  const auto [place, added] = operators_.emplace(std::pair(std::move(domain), std::move(name)), std::move(entry));
  if (!added) fail("the operator {} is registered twice", place->first.second);
}

const Rule& Registry::rule(const Node& node) const {
  const auto name = [&] { return node.domain.empty() ? node.op : node.domain + "." + node.op; };
  const auto found = operators_.find({node.domain, node.op});
  if (found == operators_.end()) fail("the operator {} is not supported", name());
  const Operator& entry = found->second;
  if (node.version < entry.first_version || node.version > entry.last_version) {
    fail("{} is supported in opsets {} to {}, not {}", name(), entry.first_version, entry.last_version, node.version);
  }
  return entry.rule;
}

void Registry::check(const Graph& graph) const {
  Refusals refusals;
  collect_refusals(*this, graph, refusals);
  std::string list;
  for (const auto& [reason, nodes] : refusals) {
    list += std::format("\n  {}: {}", reason, describe(*nodes[0]));
    if (nodes.size() > 1) list += std::format(" and {} more", nodes.size() - 1);
  }
  if (!list.empty()) fail("the model cannot run:{}", list);
}

}  // namespace hekla
