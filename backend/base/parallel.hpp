#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>

namespace hekla {

using Progress = std::function<void(std::string_view task, std::size_t done, std::size_t total)>;

/// Calls `work` with every index below `count`, on this thread and those of the process's thread pool. `work` may call
/// this too. After a failure no further index is begun, and that of the lowest is thrown. While the pool begins, this
/// thread calls `first`, until whose end `progress` is told nothing.
void for_each_in_parallel(std::size_t count, const std::function<void(std::size_t)>& work, std::string_view task = {},
                          const Progress& progress = {}, const std::function<void()>& first = {});

/// On several cores, if they are many.
void copy_bytes(std::span<const std::byte> from, std::byte* to);

}  // namespace hekla
