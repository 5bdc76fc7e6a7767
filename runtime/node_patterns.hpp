#pragma once

#include <set>
#include <span>

#include "backend/graph/graph.hpp"

namespace hekla {

/// The nodes, also of subgraphs, in whose name one of the regular expressions is found, and the nodes within those.
/// Throws for an expression that is not valid or finds nothing.
std::set<const Node*> matching_nodes(const Graph& graph, std::span<const std::string> patterns);

}  // namespace hekla
