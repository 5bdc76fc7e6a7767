#pragma once

#include "backend/execution/kernel.hpp"

namespace hekla {

/// The dispatches of each level, by their index. Those of one level need no barrier between them.
using Levels = std::vector<std::vector<std::size_t>>;

/// Puts every dispatch on the earliest level that its reads and writes allow. Dispatches that only write the same
/// tensor write different elements of it, and so may share a level.
Levels schedule(std::span<const Dispatch> dispatches);

}  // namespace hekla
