#include "backend/plan/arena.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "backend/base/arithmetic.hpp"
#include "backend/vulkan/capabilities.hpp"

namespace hekla {
namespace {

// The search ends within this part of the least that is conceivable, or when it has used up either allowance.
constexpr std::uint64_t tolerated_waste = 25;
constexpr std::size_t most_rounds = 100;
constexpr std::size_t most_comparisons = 4'000'000;

using Indices = std::vector<std::size_t>;

template <class Key>
Indices sorted_by(std::size_t count, Key key) {
  Indices order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, key);
  return order;
}

/// The unused ranges below the highest byte in use.
class Gaps {
 public:
  /// From the smallest gap that is large enough, or else from the top.
  std::uint64_t take(std::uint64_t bytes) {
    const auto fitting = by_size_.lower_bound({bytes, 0});
    if (fitting == by_size_.end()) return std::exchange(top_, top_ + bytes);
    const auto [size, offset] = *fitting;
    remove(by_offset_.find(offset));
    if (size > bytes) add(offset + bytes, size - bytes);
    return offset;
  }

  void give_back(std::uint64_t offset, std::uint64_t bytes) {
    if (const auto above = by_offset_.find(offset + bytes); above != by_offset_.end()) bytes += remove(above);
    if (auto below = by_offset_.lower_bound(offset); below != by_offset_.begin()) {
      if (--below; below->first + below->second == offset) {
        offset = below->first;
        bytes += remove(below);
      }
    }
    if (offset + bytes == top_) {
      top_ = offset;
    } else {
      add(offset, bytes);
    }
  }

 private:
  using Sizes = std::map<std::uint64_t, std::uint64_t>;

  void add(std::uint64_t offset, std::uint64_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  std::uint64_t remove(Sizes::iterator gap) {
    const std::uint64_t bytes = gap->second;
    by_size_.erase({bytes, gap->first});
    by_offset_.erase(gap);
    return bytes;
  }

  Sizes by_offset_;
  std::set<std::pair<std::uint64_t, std::uint64_t>> by_size_;
  std::uint64_t top_ = 0;
};

/// Allocates and frees step by step, which is quick however many are alive together.
Arena pack_in_time(std::span<const Lifetime> lifetimes, const Indices& by_first) {
  const Indices by_last = sorted_by(lifetimes.size(), [&](std::size_t index) { return lifetimes[index].last; });
  const auto aligned = [&](std::size_t index) { return round_up(lifetimes[index].bytes, binding_alignment); };
  Arena arena{.offsets = std::vector<std::uint64_t>(lifetimes.size())};
  Gaps gaps;
  auto ending = by_last.begin();
  for (const std::size_t index : by_first) {
    for (; lifetimes[*ending].last < lifetimes[index].first; ++ending) {
      gaps.give_back(arena.offsets[*ending], aligned(*ending));
    }
    arena.offsets[index] = gaps.take(aligned(index));
    arena.bytes = std::max(arena.bytes, arena.offsets[index] + lifetimes[index].bytes);
  }
  return arena;
}

/// For each lifetime, those that have a step in common with it. Returns how many are listed, and gives up at the limit.
std::size_t find_conflicts(std::span<const Lifetime> lifetimes, const Indices& by_first,
                           std::vector<Indices>& conflicts) {
  std::size_t listed = 0;
  for (auto one = by_first.begin(); one != by_first.end() && listed <= most_comparisons; ++one) {
    for (auto other = one + 1; other != by_first.end() && lifetimes[*other].first <= lifetimes[*one].last; ++other) {
      conflicts[*one].push_back(*other);
      conflicts[*other].push_back(*one);
      listed += 2;
    }
  }
  return listed;
}

/// Each in turn goes into the lowest gap among those that it conflicts with.
Arena pack_in_order(std::span<const Lifetime> lifetimes, std::span<const Indices> conflicts, const Indices& order) {
  Arena arena{.offsets = std::vector<std::uint64_t>(lifetimes.size())};
  std::vector<bool> placed(lifetimes.size());
  std::vector<std::pair<std::uint64_t, std::uint64_t>> taken;
  for (const std::size_t index : order) {
    taken.clear();
    for (const std::size_t other : conflicts[index]) {
      if (placed[other]) taken.emplace_back(arena.offsets[other], arena.offsets[other] + lifetimes[other].bytes);
    }
    std::ranges::sort(taken);
    std::uint64_t offset = 0;
    for (const auto& [start, end] : taken) {
      if (offset + lifetimes[index].bytes <= start) break;
      offset = std::max(offset, round_up(end, binding_alignment));
    }
    placed[index] = true;
    arena.offsets[index] = offset;
    arena.bytes = std::max(arena.bytes, offset + lifetimes[index].bytes);
  }
  return arena;
}

}  // namespace

std::uint64_t peak_bytes(std::span<const Lifetime> lifetimes, std::uint64_t alignment) {
  std::vector<std::uint64_t> changes(1);
  for (const Lifetime& lifetime : lifetimes) {
    changes.resize(std::max(changes.size(), lifetime.last + 2));
    changes[lifetime.first] += round_up(lifetime.bytes, alignment);
    changes[lifetime.last + 1] -= round_up(lifetime.bytes, alignment);
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return std::ranges::max(changes);
}

// The largest go first. Those that then reach too high move up in the order, and all are placed again.
Arena pack(std::span<const Lifetime> lifetimes) {
  const std::uint64_t least = peak_bytes(lifetimes, binding_alignment);
  const std::uint64_t goal = least + least / tolerated_waste;
  const Indices by_first = sorted_by(lifetimes.size(), [&](std::size_t index) { return lifetimes[index].first; });
  Arena best = pack_in_time(lifetimes, by_first);
  if (best.bytes <= goal) return best;

  std::vector<Indices> conflicts(lifetimes.size());
  const std::size_t rounds = std::min(most_rounds, most_comparisons / find_conflicts(lifetimes, by_first, conflicts));
  std::vector<double> urgency(lifetimes.size());
  std::ranges::transform(lifetimes, urgency.begin(), [](const Lifetime& x) { return static_cast<double>(x.bytes); });
  for (std::size_t round = 0; round < rounds && best.bytes > goal; ++round) {
    const Indices order = sorted_by(lifetimes.size(), [&](std::size_t index) { return -urgency[index]; });
    Arena arena = pack_in_order(lifetimes, conflicts, order);
    for (const std::size_t index : order) {
      if (arena.offsets[index] + lifetimes[index].bytes > goal) urgency[index] *= 1.5;
    }
    if (arena.bytes < best.bytes) best = std::move(arena);
  }
  return best;
}

// A buffer takes the bottom of an arena, and what reaches higher is packed again for the next.
SplitArena pack_in_buffers(std::span<const Lifetime> lifetimes, std::uint64_t buffer_bytes) {
  SplitArena split{.places = std::vector<ArenaPlace>(lifetimes.size())};
  Indices left(lifetimes.size());
  std::iota(left.begin(), left.end(), 0);
  while (!left.empty() || split.buffers.empty()) {
    std::vector<Lifetime> own;
    own.reserve(left.size());
    for (const std::size_t index : left) own.push_back(lifetimes[index]);
    const Arena arena = pack(own);
    std::uint64_t bytes = 0;
    for (std::size_t place = 0; const std::size_t index : std::exchange(left, {})) {
      const std::uint64_t offset = arena.offsets[place++];
      const std::uint64_t end = offset + lifetimes[index].bytes;
      if (end > buffer_bytes && offset > 0) {
        left.push_back(index);
      } else {
        split.places[index] = {.buffer = split.buffers.size(), .offset = offset};
        bytes = std::max(bytes, end);
      }
    }
    split.buffers.push_back(bytes);
  }
  return split;
}

}  // namespace hekla
