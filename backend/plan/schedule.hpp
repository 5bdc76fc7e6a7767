#pragma once

#include "backend/execution/kernel.hpp"

namespace hekla {

/// The tasks of each level, by their index. Those of one level need no barrier between them.
using Levels = std::vector<std::vector<std::size_t>>;

/// A dispatch or a whole loop, as the tensors that it reads and writes.
using Task = std::span<const Binding>;

/// Puts every task on the earliest level that its reads and writes allow. Tasks that only write the same tensor write
/// different elements of it, and so may share a level.
///
/// Given the `bytes` of each tensor, a task then waits for as long as it holds nothing up, and keeps no more memory
/// alive than it is about to write.
Levels schedule(std::span<const Task> tasks, std::span<const std::uint64_t> bytes = {});

}  // namespace hekla
