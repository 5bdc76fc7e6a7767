#pragma once

#include "backend/execution/registry.hpp"

// One program for all the lengths of a cache up to a capacity.
//
// The graph is lowered by its ordinary rules for the greatest length. At a shorter one, which lacks `missing`
// positions, each growing axis has a live front and a dead end, and the program keeps dead elements from reaching live
// ones. That is proved node by node, and an operator that is not known to allow it is refused.

namespace hekla {

/// For each axis of a tensor, how many positions it gains with each that the cache gains.
using Slopes = Shape;

/// The lengths that a program serves, and the one for which it is wanted.
struct Lengths {
  std::int64_t least = 0;
  std::int64_t now = 0;
  std::int64_t most = 0;
};

/// An input to which an output appends. They share their memory, in which `axis` is the outermost.
struct Cache {
  std::size_t input = 0;
  std::size_t output = 0;
  std::int64_t axis = 0;
};

struct Growth {
  Lengths lengths;
  std::vector<Cache> caches;
  std::vector<Slopes> inputs;
  std::vector<Slopes> outputs;  ///< Set by `lower_growing`.
};

/// Lowers a graph into a program whose first inputs are the graph's, at the greatest length, and whose last is the
/// int32 `missing`. The output of a cache is the whole of a carried tensor, whose dead part must hold zeros.
///
/// Raises `lengths.least` where the graph does something else below it. Throws where the graph is refused. If that has
/// lowered `lengths.most`, another try may succeed.
void lower_growing(const Graph& graph, const Registry& registry, Program& program, Growth& growth);

}  // namespace hekla
