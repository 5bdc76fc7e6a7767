#include "ops/product/tiles.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "backend/base/formatted.hpp"

namespace hekla {
namespace {

// The largest first. Small tiles take long steps in K and share each among their teams, since a small product's time
// goes to waiting for one fetch after another.
constexpr auto cooperative_tiles = std::to_array<Tile>({
    {{4, 2, 1}, {3, 4, 4}},
    {{4, 2, 1}, {2, 4, 4}},
    {{4, 2, 1}, {2, 3, 4}},
    {{4, 2, 1}, {2, 2, 4}},
    {{4, 1, 1}, {2, 2, 4}},
    {{2, 2, 2}, {2, 2, 4}},
    {{2, 1, 4}, {2, 2, 2}},
    {{2, 2, 2}, {1, 1, 8}},
    {{1, 1, 8}, {1, 2, 2}},
    {{1, 1, 8}, {1, 1, 4}},
});

constexpr auto other_cooperative_tiles = std::to_array<Tile>({
    {{2, 4, 1}, {4, 4, 2}},
    {{2, 4, 1}, {4, 3, 4}},
    {{4, 2, 1}, {4, 2, 4}},
    {{8, 1, 1}, {2, 2, 4}},
    {{2, 2, 1}, {2, 2, 4}},
    {{1, 1, 8}, {2, 2, 2}},
});

constexpr auto scalar_tiles = std::to_array<Tile>({
    {{16, 16, 1}, {8, 2, 4}},
    {{8, 16, 1}, {8, 1, 8}},
    {{8, 8, 2}, {4, 1, 8}},
    {{4, 4, 8}, {4, 1, 4}},
    {{1, 4, 32}, {1, 1, 1}},
});

// A second dispatch takes as long as a few thousand elements of K.
constexpr std::int64_t least_part = 256;
constexpr std::int64_t usual_part = 4096;
constexpr std::int64_t most_parts = 16;

/// Shrinks a tile's step in K, and its passes, until it suits the product and fits the device. False if it cannot.
bool fit(Tile& tile, std::int64_t k, const Capabilities& capabilities) {
  while (tile.threads() > capabilities.invocations && tile.teams.k > 1) tile.teams.k /= 2;
  const auto too_long = [&] {
    return tile.size().k / 2 >= k || tile.size().k / tile.tier.word_lanes > tile.threads() ||
           tile.shared_bytes() > capabilities.shared_bytes;
  };
  while (too_long() && tile.fragments.k > 1) tile.fragments.k /= 2;
  while (tile.size().k / 2 >= k && tile.teams.k > 1) tile.teams.k /= 2;
  if (tile.threads() > capabilities.invocations || tile.shared_bytes() > capabilities.shared_bytes) return false;
  // Longer passes only where they take no more shared memory, or little, so that workgroups still share a core.
  const std::int64_t budget = std::max<std::int64_t>(tile.shared_bytes(), capabilities.shared_bytes / 2);
  for (tile.pass_fragments = tile.fragments.m;
       tile.shared_bytes() > budget || tile.fragments.m % tile.pass_fragments != 0;)
    --tile.pass_fragments;
  return true;
}

std::vector<Tile> fitting(std::span<const Tile> tiles, std::int64_t k, const Capabilities& capabilities,
                          const Tier& tier) {
  std::vector<Tile> fitted;
  for (Tile tile : tiles) {
    tile.tier = tier;
    if (fit(tile, k, capabilities)) fitted.push_back(tile);
  }
  return fitted;
}

std::span<const Tile> main_tiles(const Tier& tier) {
  return tier.is_cooperative() ? std::span<const Tile>(cooperative_tiles) : scalar_tiles;
}

bool is_half_full(const Tile& tile, const ProductSize& size) {
  const Extent whole = tile.size();
  return (2 * size.m > whole.m || whole.m <= 32) && (2 * size.n > whole.n || whole.n <= 32);
}

/// In cycles of a core with matrix units, roughly fitted to an H100. Workgroups run in waves, one to a
/// core. Each step waits for memory, stages its operands and multiplies. Sums that leave in many passes cost more.
std::int64_t estimate(const Tile& tile, const ProductSize& size, std::int64_t cores) {
  const auto [m, n, k] = tile.size();
  const std::int64_t step = 800 + (m + n) * k / 48 + m * n * k / 1150;
  const std::int64_t ending = 1000 + m * n / 16 * (2 + tile.fragments.m);
  return divide_up(tile.workgroups(size), cores) * (divide_up(size.k, k) * step + ending);
}

/// Splits K into parts of at least `least` while that leaves cores idle.
Tile split(Tile tile, const ProductSize& size, const Capabilities& capabilities, std::int64_t least) {
  while (tile.parts < most_parts && size.k >= 2 * tile.parts * least &&
         2 * tile.workgroups(size) <= capabilities.compute_units) {
    tile.parts *= 2;
  }
  return tile;
}

}  // namespace

void Extent::define(Kernel& kernel, const std::string& name) const {
  kernel.define(name + "_M", m);
  kernel.define(name + "_N", n);
  kernel.define(name + "_K", k);
}

Tier Tier::of(const Capabilities& capabilities, bool halves) {
  if (!halves || !capabilities.matrix) return {};
  const MatrixShape& matrix = *capabilities.matrix;
  return {.fragment = {matrix.m, matrix.n, matrix.k}, .team_threads = capabilities.subgroup_size, .word_lanes = 8};
}

void Tier::define(Kernel& kernel) const {
  kernel.define_flag("COOPERATIVE", is_cooperative());
  fragment.define(kernel, "FRAGMENT");
  kernel.define("TEAM_THREADS", team_threads);
  kernel.define("WORD_LANES", word_lanes);
}

Extent Tile::size() const {
  const Extent& each = tier.fragment;
  return {teams.m * fragments.m * each.m, teams.n * fragments.n * each.n, teams.k * fragments.k * each.k};
}

std::int64_t Tile::shared_bytes() const {
  const Extent whole = size();
  const std::int64_t operand_words = (whole.m + whole.n) * (whole.k / tier.word_lanes + 1);
  const std::int64_t sum_words = teams.k * pass_fragments * teams.m * tier.fragment.m * (whole.n / 4 + 1);
  return 16 * std::max(operand_words, sum_words);
}

std::int64_t Tile::workgroups(const ProductSize& product) const {
  return parts * product.batch * divide_up(product.m, size().m) * divide_up(product.n, size().n);
}

std::string Tile::name() const {
  const Extent whole = size();
  std::string text =
      formatted("{} {}x{}x{} by {}x{}x{}", tier.name(), whole.m, whole.n, whole.k, teams.m, teams.n, teams.k);
  if (parts > 1) text += formatted(", {} parts", parts);
  return text;
}

// On matrix units the quickest by estimate. Otherwise the largest tile that gives nearly every core a workgroup, and is
// more than half full.
Tile usual_tile(const ProductSize& size, const Capabilities& capabilities, const Tier& tier) {
  std::vector<Tile> tiles = fitting(main_tiles(tier), size.k, capabilities, tier);
  if (tier.is_cooperative()) {
    const auto cycles = [&](const Tile& tile) { return estimate(tile, size, capabilities.compute_units); };
    // A driver for the CPU takes seconds to compile a team's many fragments.
    if (!capabilities.unrolls)
      std::erase_if(tiles, [](const Tile& tile) { return tile.fragments.m * tile.fragments.n > 4; });
    return split(std::ranges::min(tiles, {}, cycles), size, capabilities, usual_part);
  }
  const auto found = std::ranges::find_if(tiles, [&](const Tile& tile) {
    return is_half_full(tile, size) && 10 * tile.workgroups(size) >= 7 * std::int64_t{capabilities.compute_units};
  });
  return found == tiles.end() ? split(tiles.back(), size, capabilities, usual_part) : *found;
}

std::vector<Tile> other_tiles(const ProductSize& size, const Capabilities& capabilities, const Tier& tier) {
  std::vector<Tile> tiles = fitting(main_tiles(tier), size.k, capabilities, tier);
  if (tier.is_cooperative()) {
    std::ranges::copy(fitting(other_cooperative_tiles, size.k, capabilities, tier), std::back_inserter(tiles));
  }
  const std::int64_t usual = usual_tile(size, capabilities, tier).workgroups(size);
  std::vector<Tile> worthy;
  const auto consider = [&](const Tile& tile) {
    const std::int64_t workgroups = tile.workgroups(size);
    const bool near = 2 * workgroups >= usual - 8 && workgroups <= 4 * usual;
    if (near && is_half_full(tile, size) && std::ranges::count(worthy, tile) == 0) worthy.push_back(tile);
  };
  for (const Tile& tile : tiles) {
    consider(tile);
    if (size.k >= 8 * least_part) consider(split(tile, size, capabilities, least_part));
  }
  return worthy;
}

}  // namespace hekla
