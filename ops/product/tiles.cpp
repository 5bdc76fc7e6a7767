#include "ops/product/tiles.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "backend/base/arithmetic.hpp"

namespace hekla {
namespace {

struct Candidate {
  Extent teams;
  Extent fragments;
};

// The largest first. Small tiles take long steps in K and share each among their teams, since a small product's time
// goes to waiting for one fetch after another.
constexpr auto cooperative_candidates = std::to_array<Candidate>({
    {{4, 2, 1}, {2, 4, 4}},
    {{4, 2, 1}, {2, 2, 4}},
    {{2, 2, 2}, {2, 2, 4}},
    {{2, 1, 4}, {2, 2, 2}},
    {{2, 2, 2}, {1, 1, 8}},
    {{1, 1, 8}, {1, 2, 2}},
    {{1, 1, 8}, {1, 1, 4}},
});

constexpr auto scalar_candidates = std::to_array<Candidate>({
    {{16, 16, 1}, {8, 2, 4}},
    {{8, 16, 1}, {8, 1, 8}},
    {{8, 8, 2}, {4, 1, 8}},
    {{4, 4, 8}, {4, 1, 4}},
    {{1, 4, 32}, {1, 1, 1}},
});

/// Shrinks a tile's step in K, and its passes, until it suits the product and fits the device. False if it cannot.
bool fit(Tile& tile, std::int64_t k, const Capabilities& capabilities) {
  while (tile.threads() > capabilities.invocations && tile.teams.k > 1) tile.teams.k /= 2;
  tile.pass_fragments = 1;
  const auto too_long = [&] {
    return tile.size().k / 2 >= k || tile.size().k / tile.word_lanes > tile.threads() ||
           tile.shared_bytes() > capabilities.shared_bytes;
  };
  while (too_long() && tile.fragments.k > 1) tile.fragments.k /= 2;
  while (tile.size().k / 2 >= k && tile.teams.k > 1) tile.teams.k /= 2;
  if (tile.threads() > capabilities.invocations || tile.shared_bytes() > capabilities.shared_bytes) return false;
  // Longer passes only where they take no more shared memory, or little, so that workgroups still share a core.
  const std::int64_t budget = std::max<std::int64_t>(tile.shared_bytes(), capabilities.shared_bytes / 2);
  for (tile.pass_fragments = tile.fragments.m; tile.shared_bytes() > budget;) tile.pass_fragments /= 2;
  return true;
}

}  // namespace

std::int64_t Tile::shared_bytes() const {
  const Extent whole = size();
  const std::int64_t operand_words = (whole.m + whole.n) * (whole.k / word_lanes + 1);
  const std::int64_t sum_words = teams.k * pass_fragments * teams.m * fragment.m * (whole.n / 4 + 1);
  return 16 * std::max(operand_words, sum_words);
}

Tile choose_tile(const ProductSize& size, const Capabilities& capabilities, bool cooperative) {
  Tile tier{.fragment = {1, 4, 4}};
  std::span<const Candidate> candidates = scalar_candidates;
  if (cooperative && capabilities.matrix) {
    const MatrixShape& matrix = *capabilities.matrix;
    tier = {.fragment = {matrix.m, matrix.n, matrix.k}, .team_threads = capabilities.subgroup_size, .word_lanes = 8};
    candidates = cooperative_candidates;
  }
  // The largest tile that gives nearly every core a workgroup, and is more than half full.
  Tile chosen;
  for (const Candidate& candidate : candidates) {
    Tile tile = tier;
    tile.teams = candidate.teams;
    tile.fragments = candidate.fragments;
    if (!fit(tile, size.k, capabilities)) continue;
    chosen = tile;
    const Extent whole = tile.size();
    const std::int64_t workgroups = size.batch * divide_up(size.m, whole.m) * divide_up(size.n, whole.n);
    const bool filled = (2 * size.m > whole.m || whole.m <= 32) && (2 * size.n > whole.n || whole.n <= 32);
    if (filled && 10 * workgroups >= 7 * std::int64_t{capabilities.compute_units}) break;
  }
  return chosen;
}

}  // namespace hekla
