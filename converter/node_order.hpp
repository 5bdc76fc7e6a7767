#pragma once

#include <vector>

#include "backend/graph/graph.hpp"

namespace hekla {

/// Puts each node after those whose outputs it or its subgraphs read. Nodes that are already in such an order stay as
/// they are. Subgraphs must be sorted already. Throws for a cycle, naming its nodes.
void sort_nodes(std::vector<Node>& nodes);

}  // namespace hekla
