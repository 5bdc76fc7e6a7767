#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace hekla {

/// The nodes of a model, with those of its subgraphs.
constexpr std::size_t max_graph_nodes = 1'000'000;

/// The subgraphs that may lie one within the other. Protocol Buffers itself parses only one more.
constexpr std::size_t max_graph_nesting = 30;

/// The axes of a value.
constexpr std::size_t max_rank = 32;
/// The elements of a value. Kernels count them in 32 bits.
constexpr std::int64_t max_elements = (std::int64_t{1} << 31) - 1;

/// Throw if a value is past those two limits.
void check_rank(std::size_t rank);
void check_value_limits(std::span<const std::int64_t> shape);

/// Throws if a model with this many nodes, or with a subgraph this deep, is past a limit.
void check_graph_limits(std::size_t nodes, std::size_t nesting);

}  // namespace hekla
