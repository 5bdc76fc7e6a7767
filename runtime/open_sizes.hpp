#pragma once

#include "backend/execution/symbols.hpp"
#include "hekla/graph.hpp"
#include "runtime/caches.hpp"

// Which sizes of its inputs a plan leaves open, and for which ranges.

namespace hekla {

/// In a shape, marks an axis whose size is open.
constexpr std::int64_t open_size = -1;

/// Remembers which axes of a graph's inputs have had more than one size. Until then an axis is planned for its one
/// size, which costs no memory for a range and lets constants fold.
class ShapeHistory {
 public:
  /// Notes `shapes`, and returns them with `open_size` for each axis that has varied.
  std::vector<Shape> note(std::span<const Shape> shapes);

 private:
  std::vector<Shape> shapes_;
};

/// `shapes` with `open_size` for each axis that the graph does not fix.
std::vector<Shape> declared_open(const Graph& graph, std::span<const Shape> shapes);

/// Adds a symbol for each open axis of `pattern`, and returns the inputs' sizes. `caches` has each input's growth axis,
/// which is open too. Sizes of 0 and 1 change too much to share a plan with others: `pattern` gets them as they are.
std::vector<Sizes> open_sizes(const Graph& graph, std::span<const Shape> shapes, std::span<const GrowthAxis> caches,
                              std::vector<Shape>& pattern, Symbols& symbols);

/// The numbers that `shapes` have at the open axes of `pattern`. Nothing if they differ from it elsewhere.
std::optional<std::vector<std::int64_t>> open_numbers(std::span<const Shape> pattern, std::span<const Shape> shapes);

/// The most positions that the plan for a cache of this length serves.
std::int64_t cache_capacity(std::int64_t length);

}  // namespace hekla
