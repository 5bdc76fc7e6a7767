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

struct ArenaPlace {
  std::size_t buffer = 0;
  std::uint64_t offset = 0;
};

struct SplitArena {
  std::vector<ArenaPlace> places;      ///< For each lifetime.
  std::vector<std::uint64_t> buffers;  ///< The bytes of each, and at least one.
};

/// The same in buffers of at most so many bytes. Only a lifetime that is larger by itself makes a larger one.
SplitArena pack_in_buffers(std::span<const Lifetime> lifetimes, std::uint64_t buffer_bytes);

}  // namespace hekla
