#include "backend/plan/arena.hpp"

#include <algorithm>
#include <numeric>

#include "backend/base/arithmetic.hpp"
#include "backend/vulkan/capabilities.hpp"

namespace hekla {

// The largest goes first, each into the lowest gap among those that are alive with it.
Arena pack(std::span<const Lifetime> lifetimes) {
  std::vector<std::size_t> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t index) { return lifetimes[index].bytes; });

  Arena arena{.offsets = std::vector<std::uint64_t>(lifetimes.size())};
  std::vector<std::vector<std::size_t>> placed_at_step;
  for (const std::size_t index : order) {
    const Lifetime& lifetime = lifetimes[index];
    placed_at_step.resize(std::max(placed_at_step.size(), lifetime.last + 1));
    std::vector<std::size_t> rivals;
    for (std::size_t step = lifetime.first; step <= lifetime.last; ++step) {
      for (const std::size_t other : placed_at_step[step]) {
        if (step == std::max(lifetime.first, lifetimes[other].first)) rivals.push_back(other);
      }
      placed_at_step[step].push_back(index);
    }
    std::ranges::sort(rivals, {}, [&](std::size_t other) { return arena.offsets[other]; });
    std::uint64_t offset = 0;
    for (const std::size_t other : rivals) {
      if (offset + lifetime.bytes <= arena.offsets[other]) break;
      offset = std::max(offset, round_up(arena.offsets[other] + lifetimes[other].bytes, binding_alignment));
    }
    arena.offsets[index] = offset;
    arena.bytes = std::max(arena.bytes, offset + lifetime.bytes);
  }
  return arena;
}

}  // namespace hekla
