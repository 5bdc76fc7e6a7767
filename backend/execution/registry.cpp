#include "backend/execution/registry.hpp"

#include "backend/graph/refusals.hpp"

namespace hekla {
namespace {

std::string operator_name(const Node& node) { return node.domain.empty() ? node.op : node.domain + "." + node.op; }

/// Runs `work`, and says whether it went through.
template <class Work>
bool note_refusal(const Node& node, Refusals& refusals, const Work& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    refusals.add(error.what(), describe(node));
    return false;
  }
}

std::vector<std::optional<Value>> weights_among(std::span<const std::string> names, const Graph& graph) {
  std::vector<std::optional<Value>> weights(names.size());
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (const auto found = graph.initializers.find(names[index]); found != graph.initializers.end())
      weights[index] = dense_view(0, found->second.type(), Shape(found->second.shape()));
  }
  return weights;
}

}  // namespace

Registry::Operator& Registry::add(std::string domain, std::string name, Operator entry) {
  const auto [place, added] = operators_.emplace(std::pair(std::move(domain), std::move(name)), std::move(entry));
  if (!added) fail("the operator {} is registered twice", place->first.second);
  return place->second;
}

const Registry::Operator& Registry::entry(const Node& node) const {
  const auto found = operators_.find(ByName::Name(node.domain, node.op));
  if (found == operators_.end()) fail("the operator {} is not supported", operator_name(node));
  const Operator& entry = found->second;
  if (node.version < entry.first_version || node.version > entry.last_version) {
    fail("{} is supported in opsets {} to {}, not {}", operator_name(node), entry.first_version, entry.last_version,
         node.version);
  }
  return entry;
}

void Registry::collect_refusals(const Graph& graph, Refusals& refusals) const {
  for (const Node& node : graph.nodes) {
    if (note_refusal(node, refusals, [&] { std::ignore = entry(node); })) {
      const Call call(node, weights_among(node.inputs, graph), {});
      for (const Check& reader : entry(node).readers) note_refusal(node, refusals, [&] { reader(call); });
    }
    for (const Graph* const subgraph : subgraphs(node)) {
      if (subgraph != nullptr) collect_refusals(*subgraph, refusals);
    }
  }
}

void Registry::check(const Graph& graph) const {
  Refusals refusals;
  collect_refusals(graph, refusals);
  if (!refusals.empty()) throw Error(refusals.text(), Cause::unsupported);
}

}  // namespace hekla
