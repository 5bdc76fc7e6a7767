#pragma once

#include <unordered_map>

#include "backend/graph/graph.hpp"

namespace hekla {

/// A graph's names as numbers. Exporters write long names, which would be slow to look up for each plan.
struct Wiring {
  /// The number of an input or output that a node leaves out.
  static constexpr std::uint32_t absent = 0;

  explicit Wiring(const Graph& graph);

  /// The inputs of a node, and then its outputs.
  [[nodiscard]] std::span<const std::uint32_t> ends_of(std::size_t node) const {
    return std::span(ends).subspan(starts[node], starts[node + 1] - starts[node]);
  }

  /// Of each name that the graph itself declares, writes or reads.
  std::unordered_map<std::string_view, std::uint32_t> numbers{{"", absent}};
  /// For each number; null unless it is an initializer's.
  std::vector<const Tensor*> initializers;
  std::vector<std::uint32_t> ends;
  std::vector<std::size_t> starts{0};
};

/// Those of the graphs that lowering has met, which must outlive them.
using Wirings = std::unordered_map<const Graph*, Wiring>;

}  // namespace hekla
