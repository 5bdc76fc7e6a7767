#include "runtime/node_patterns.hpp"

#include <regex>

#include "backend/base/fail.hpp"

namespace hekla {
namespace {

// std::regex recurses for each character, so a name of any length could overflow the stack.
constexpr std::size_t most_searched = 1024;

void collect(const Graph& graph, const std::regex& pattern, bool all, std::set<const Node*>& found) {
  for (const Node& node : graph.nodes) {
    const std::string_view name = name_of(node).substr(0, most_searched);
    const bool matches = all || std::regex_search(name.begin(), name.end(), pattern);
    if (matches) found.insert(&node);
    for (const Graph* const subgraph : subgraphs(node)) collect(*subgraph, pattern, matches, found);
  }
}

}  // namespace

std::set<const Node*> matching_nodes(const Graph& graph, std::span<const std::string> patterns) {
  std::set<const Node*> all;
  for (const std::string& pattern : patterns) {
    std::set<const Node*> found;
    try {
      collect(graph, std::regex(pattern), false, found);
    } catch (const std::regex_error& error) {
      fail("\"{}\" is not a regular expression: {}", pattern, error.what());
    }
    if (found.empty()) fail("no node's name matches \"{}\"", pattern);
    all.merge(found);
  }
  return all;
}

}  // namespace hekla
