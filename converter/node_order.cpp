#include "converter/node_order.hpp"

#include <algorithm>
#include <queue>
#include <unordered_map>

#include "backend/base/fail.hpp"

namespace hekla {
namespace {

using Names = std::vector<std::string_view>;
using Edges = std::vector<std::vector<std::size_t>>;

Names read_by(const Node& node) {
  Names names(node.inputs.begin(), node.inputs.end());
  for (const Graph* const subgraph : subgraphs(node)) {
    std::ranges::copy(outer_names(*subgraph), std::back_inserter(names));
  }
  return names;
}

/// For each node, the nodes that it waits for. Values with no writer, or with two, are left for `verify` to name.
Edges find_producers(const std::vector<Node>& nodes) {
  std::unordered_map<std::string_view, std::size_t> writers;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    for (const std::string& output : nodes[index].outputs) writers.emplace(output, index);
  }
  writers.erase("");
  Edges producers(nodes.size());
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    for (const std::string_view name : read_by(nodes[index])) {
      if (const auto writer = writers.find(name); writer != writers.end()) producers[index].push_back(writer->second);
    }
  }
  return producers;
}

[[noreturn]] void fail_on_cycle(const std::vector<Node>& nodes, const Edges& producers,
                                const std::vector<std::size_t>& waiting) {
  const auto stuck = [&](std::size_t index) { return waiting[index] > 0; };
  const auto next = [&](std::size_t index) { return *std::ranges::find_if(producers[index], stuck); };

  // A stuck node may only hang from a cycle, but the walk through its stuck producers ends up going round it.
  std::size_t start = 0;
  while (!stuck(start)) ++start;
  for (std::vector<bool> seen(nodes.size()); !seen[start]; start = next(start)) seen[start] = true;

  constexpr std::size_t most_named = 8;
  std::string chain = describe(nodes[start]) + " needs ";
  std::size_t index = next(start);
  for (std::size_t named = 1; index != start && named < most_named; ++named, index = next(index)) {
    chain += describe(nodes[index]) + ", which needs ";
  }
  fail("the graph has a cycle: {}{}", chain, index == start ? describe(nodes[start]) : "further nodes");
}

}  // namespace

void sort_nodes(std::vector<Node>& nodes) {
  const Edges producers = find_producers(nodes);
  Edges consumers(nodes.size());
  std::vector<std::size_t> waiting(nodes.size());
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    for (const std::size_t producer : producers[index]) consumers[producer].push_back(index);
    waiting[index] = producers[index].size();
    if (waiting[index] == 0) ready.push(index);
  }

  std::vector<Node> sorted;
  sorted.reserve(nodes.size());
  while (!ready.empty()) {
    const std::size_t index = ready.top();
    ready.pop();
    sorted.push_back(std::move(nodes[index]));
    for (const std::size_t consumer : consumers[index]) {
      if (--waiting[consumer] == 0) ready.push(consumer);
    }
  }
  if (sorted.size() < nodes.size()) fail_on_cycle(nodes, producers, waiting);
  nodes = std::move(sorted);
}

}  // namespace hekla
