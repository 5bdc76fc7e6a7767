#include "ops/matmul/tiles.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "backend/base/formatted.hpp"

namespace hekla {
namespace {

// The largest first. Small tiles take long steps in K and share each among their subgroups, since a small matmul's time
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
constexpr std::int64_t least_split = 256;
constexpr std::int64_t usual_split = 4096;
constexpr std::int64_t most_splits = 16;

/// Shrinks a tile's step in K, and its passes, until it suits the matmul and fits the device. False if it cannot.
bool fit(Tile& tile, std::int64_t k, const Capabilities& capabilities) {
  const auto spills = [&] {
    return !capabilities.registers.hold(tile.held_words(capabilities.registers), tile.threads());
  };
  while (tile.threads() > capabilities.invocations && tile.subgroups.k > 1) tile.subgroups.k /= 2;
  const auto too_long = [&] {
    return tile.size().k / 2 >= k || tile.size().k / tile.tier.word_lanes > tile.threads() ||
           tile.shared_bytes() > capabilities.shared_bytes || spills();
  };
  while (too_long() && tile.fragments.k > 1) tile.fragments.k /= 2;
  while (tile.size().k / 2 >= k && tile.subgroups.k > 1) tile.subgroups.k /= 2;
  if (tile.threads() > capabilities.invocations || tile.shared_bytes() > capabilities.shared_bytes || spills())
    return false;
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
    tile.subgroups = widened(tile.subgroups, tier, capabilities);
    if (fit(tile, k, capabilities)) fitted.push_back(tile);
  }
  return fitted;
}

std::span<const Tile> main_tiles(const Tier& tier) {
  return tier.cooperative ? std::span<const Tile>(cooperative_tiles) : scalar_tiles;
}

bool is_half_full(const Tile& tile, const MatmulSize& size) {
  const Extent whole = tile.size();
  return (2 * size.m > whole.m || whole.m <= 32) && (2 * size.n > whole.n || whole.n <= 32);
}

/// With many waves of a narrow tile of bytes, half the subgroups do better: three workgroups then fill each other's
/// waits.
Tile shared_out(const Tile& tile, const MatmulSize& size, const Capabilities& capabilities) {
  constexpr Tile narrow{{4, 2, 1}, {2, 2, 4}};
  constexpr std::array halved{Tile{{2, 2, 1}, {4, 2, 2}}};
  const bool suits = tile.tier.bytes && capabilities.unrolls && !capabilities.fills_cores &&
                     tile.subgroups == narrow.subgroups && tile.fragments.m == narrow.fragments.m &&
                     tile.fragments.n == narrow.fragments.n &&
                     tile.workgroups(size) >= 3 * std::int64_t{capabilities.compute_units};
  const std::vector<Tile> fitted = suits ? fitting(halved, size.k, capabilities, tile.tier) : std::vector<Tile>();
  return fitted.empty() ? tile : fitted[0];
}

/// Splits K into lengths of at least `least` while that leaves cores idle.
Tile split(Tile tile, const MatmulSize& size, const Capabilities& capabilities, std::int64_t least) {
  while (tile.splits < most_splits && size.k >= 2 * tile.splits * least &&
         2 * tile.workgroups(size) <= capabilities.compute_units) {
    tile.splits *= 2;
  }
  return tile;
}

}  // namespace

void Extent::define(Kernel& kernel, const std::string& name) const {
  kernel.define(name + "_M", m);
  kernel.define(name + "_N", n);
  kernel.define(name + "_K", k);
}

void allow_quotients(Kernel& kernel, std::int64_t most) {
  if (most < 1 << 20) kernel.define_flag("SMALL_QUOTIENTS", true);
}

Extent widened(Extent subgroups, const Tier& tier, const Capabilities& capabilities) {
  constexpr std::int64_t side = 16;
  if (!tier.cooperative || !capabilities.registers.scarce || tier.subgroup_threads >= 32) return subgroups;
  subgroups.m *= side / tier.fragment.m;
  subgroups.n *= side / tier.fragment.n;
  return subgroups;
}

Tier Tier::of(const Capabilities& capabilities, bool halves) {
  const std::optional<MatrixShape> matrix = halves ? capabilities.half_matrix() : std::nullopt;
  if (!matrix) return {};
  return {.fragment = {matrix->m, matrix->n, matrix->k},
          .subgroup_threads = capabilities.subgroup_size,
          .word_lanes = 8,
          .cooperative = true};
}

Tier Tier::of_bytes(const Capabilities& capabilities, bool cooperative) {
  constexpr std::int64_t word_bytes = 16;
  if (!cooperative) return {.fragment = {1, 4, word_bytes}, .word_lanes = word_bytes, .bytes = true};
  const MatrixShape matrix = capabilities.byte_matrix().value();
  // A fragment begins at a word, so one of eight bytes leaves half of each unused.
  return {.fragment = {matrix.m, matrix.n, matrix.k},
          .subgroup_threads = capabilities.subgroup_size,
          .word_lanes = std::min<std::int64_t>(word_bytes, matrix.k),
          .cooperative = true,
          .bytes = true};
}

void Tier::define(Kernel& kernel) const {
  if (bytes) kernel.define_flag("BYTES", true);
  kernel.define_flag("COOPERATIVE", cooperative);
  fragment.define(kernel, "FRAGMENT");
  kernel.define("SUBGROUP_THREADS", subgroup_threads);
  kernel.define("WORD_LANES", word_lanes);
}

Extent Tile::size() const {
  const Extent& each = tier.fragment;
  return {subgroups.m * fragments.m * each.m, subgroups.n * fragments.n * each.n, subgroups.k * fragments.k * each.k};
}

std::int64_t Tile::shared_bytes() const {
  const Extent whole = size();
  const std::int64_t operand_words = (whole.m + whole.n) * (whole.k / tier.word_lanes + 1);
  const std::int64_t result_words = subgroups.k * pass_fragments * subgroups.m * tier.fragment.m * (whole.n / 4 + 1);
  return 16 * std::max(operand_words, result_words);
}

// Around a rolled loop, Intel's compiler keeps two copies of the accumulators. For dot products, Adreno's needs
// twice the room for those and for the fragments.
std::int64_t Tile::held_words(const Registers& registers) const {
  const Extent whole = size();
  const Extent& each = tier.fragment;
  const bool dots = tier.bytes && !tier.cooperative;
  const std::int64_t sums = whole.m * whole.n * subgroups.k * (registers.scarce || dots ? 2 : 1);
  const std::int64_t fetched = (whole.m + whole.n) * whole.k * 4 / tier.word_lanes;
  const std::int64_t multiplied =
      ((tier.cooperative ? fragments.m : 1) * each.m + each.n) * each.k * 4 / tier.word_lanes;
  return (sums + fetched) / threads() + (dots ? 2 : 1) * multiplied / tier.subgroup_threads;
}

Size Tile::workgroups(const MatmulSize& whole) const {
  return splits * whole.batch * divide_up(whole.m, size().m) * divide_up(whole.n, size().n);
}

std::string Tile::name() const {
  const Extent whole = size();
  std::string text = formatted("{}{} {}x{}x{} by {}x{}x{}", tier.name(), tier.bytes ? " int8" : "", whole.m, whole.n,
                               whole.k, subgroups.m, subgroups.n, subgroups.k);
  if (splits > 1) text += formatted(", split-K {}", splits);
  return text;
}

// Workgroups run in waves, one to a core. Each step waits for memory, stages its operands and multiplies; the scalar
// tier also converts them. Accumulators that leave in many passes cost more.
double Tile::cycles(const MatmulSize& whole, const Capabilities& capabilities) const {
  using namespace timing;
  const auto [m, n, step_k] = size();
  // Two bytes are taken to cost what one half does.
  const std::int64_t k = tier.bytes ? step_k / 2 : step_k;
  const std::int64_t arithmetic =
      tier.cooperative ? m * n * k / cooperative_products_a_cycle : memory_wait + m * n * k / scalar_products_a_cycle;
  const std::int64_t step = memory_wait + (m + n) * k / elements_a_cycle + arithmetic;
  const std::int64_t ending = workgroup_ending + m * n / 16 * (2 + fragments.m);
  const auto waves = divide_up<std::int64_t>(workgroups(whole), capabilities.compute_units);
  return static_cast<double>(waves) * static_cast<double>(divide_up(whole.k, splits * step_k) * step + ending);
}

// On cooperative matrices the quickest by estimate. Otherwise the largest tile that gives nearly every core a
// workgroup, and is more than half full.
Tile usual_tile(const MatmulSize& size, const Capabilities& capabilities, const Tier& tier) {
  std::vector<Tile> tiles = fitting(main_tiles(tier), size.k, capabilities, tier);
  const auto idles = [&](const Tile& tile) {
    return timing::idles_cores(tile.workgroups(size), size.arithmetic(), capabilities);
  };
  if (!std::ranges::all_of(tiles, idles)) std::erase_if(tiles, idles);
  if (tier.cooperative) {
    const auto cycles = [&](const Tile& tile) { return tile.cycles(size, capabilities); };
    // A driver for the CPU takes seconds to compile a subgroup's many fragments.
    if (!capabilities.unrolls)
      std::erase_if(tiles, [](const Tile& tile) { return tile.fragments.m * tile.fragments.n > 4; });
    return split(shared_out(std::ranges::min(tiles, {}, cycles), size, capabilities), size, capabilities, usual_split);
  }
  const auto found = std::ranges::find_if(tiles, [&](const Tile& tile) {
    return is_half_full(tile, size) && 10 * tile.workgroups(size) >= 7 * std::int64_t{capabilities.compute_units};
  });
  return found == tiles.end() ? split(tiles.back(), size, capabilities, usual_split) : *found;
}

std::vector<Tile> other_tiles(const MatmulSize& size, const Capabilities& capabilities, const Tier& tier) {
  std::vector<Tile> tiles = fitting(main_tiles(tier), size.k, capabilities, tier);
  if (tier.cooperative) {
    std::ranges::copy(fitting(other_cooperative_tiles, size.k, capabilities, tier), std::back_inserter(tiles));
  }
  const std::int64_t usual = usual_tile(size, capabilities, tier).workgroups(size);
  std::vector<Tile> worthy;
  const auto consider = [&](const Tile& tile) {
    const std::int64_t workgroups = tile.workgroups(size);
    const bool near = 2 * workgroups >= usual - 8 && workgroups <= 4 * usual;
    if ((capabilities.lists_all_variants || (near && is_half_full(tile, size))) &&
        std::ranges::count(worthy, tile) == 0)
      worthy.push_back(tile);
  };
  for (const Tile& tile : tiles) {
    consider(tile);
    if (size.k >= 8 * least_split) consider(split(tile, size, capabilities, least_split));
  }
  return worthy;
}

}  // namespace hekla
