#pragma once

#include <cstddef>

namespace hekla {

/// The nodes of a model, with those of its subgraphs.
constexpr std::size_t max_graph_nodes = 1'000'000;

/// The subgraphs that may lie one within the other. Protocol Buffers itself parses only one more.
constexpr std::size_t max_graph_nesting = 30;

/// Throws if a model with this many nodes, or with a subgraph this deep, is past a limit.
void check_graph_limits(std::size_t nodes, std::size_t nesting);

}  // namespace hekla
