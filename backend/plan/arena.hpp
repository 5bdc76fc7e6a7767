#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hekla {

/// Memory that is needed from one step to another, both included.
struct Lifetime {
  std::uint64_t bytes = 0;
  std::size_t first = 0;
  std::size_t last = 0;
};

struct Arena {
  std::vector<std::uint64_t> offsets;  ///< For each lifetime, aligned for binding.
  std::uint64_t bytes = 0;
};

/// The most bytes that are needed at one step, with each lifetime's rounded up to a multiple of `alignment`.
std::uint64_t peak_bytes(std::span<const Lifetime> lifetimes, std::uint64_t alignment = 1);

/// Lays lifetimes out so that only those without a step in common share memory.
Arena pack(std::span<const Lifetime> lifetimes);

}  // namespace hekla
