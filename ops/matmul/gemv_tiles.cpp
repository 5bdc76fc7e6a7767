#include "ops/matmul/gemv_tiles.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "backend/base/arithmetic.hpp"
#include "backend/base/formatted.hpp"

namespace hekla {
namespace {

/// A workgroup of shaders/gemv_spans.comp has `slices` along K, each of `sharers` subgroups along N.
struct SpanGrid {
  std::int64_t most_rows;
  std::int64_t sharers;
  std::int64_t slices;
};

// On an H100 the first that suits is within a tenth of the best, for Llama's sizes and 1 to 16 rows.
constexpr auto span_grids =
    std::to_array<SpanGrid>({{16, 4, 2}, {8, 4, 2}, {8, 2, 4}, {8, 1, 8}, {8, 1, 4}, {8, 1, 2}});

std::int64_t tile_rows(const GemvWorkload& work, std::int64_t most) {
  return next_power_of_two(std::min<std::int64_t>(work.most.m, most));
}

std::int64_t workgroups_of(const GemvTile& tile, const MatmulSize& most) {
  return most.batch * divide_up(most.m, Size(tile.rows)) * divide_up(most.n, Size(tile.columns));
}

/// A thread's runs of the rows and of one column, its packed weights, and its sums while they are exchanged.
std::int64_t scalar_words(const GemvTile& tile, std::int64_t products) {
  return (tile.rows + 1) * tile.lanes + (4 + 2 * tile.rows) * tile.columns * products;
}

bool scalars_fit(const GemvTile& tile, std::int64_t products, const Capabilities& capabilities) {
  constexpr std::int64_t most_sums = 64;
  const std::int64_t subgroup = std::max(capabilities.subgroup_size, 1U);
  const std::int64_t sums = tile.rows * tile.columns * products;
  return std::cmp_less_equal(tile.threads, capabilities.invocations) && tile.threads % subgroup == 0 &&
         sums <= most_sums && tile.threads / subgroup * (sums + tile.rows + 1) * 4 <= capabilities.shared_bytes;
}

/// Enough threads to fill the device with reads, where K has work for them.
GemvTile usual_scalar_tile(const GemvWorkload& work, const Capabilities& capabilities) {
  constexpr std::int64_t most_rows = 4;
  constexpr std::int64_t threads_a_core = 1024;
  const auto& [most, products, lanes, normalizes, words] = work;
  const std::int64_t rows = tile_rows(work, most_rows);
  // More columns spread the cost of reading the left rows, and fewer give a small matrix more threads.
  const bool is_small =
      (most.batch * most.n * most.k * products) / (8 * lanes) < 2 * threads_a_core * capabilities.compute_units;
  const std::int64_t weights_a_thread = is_small ? 4 : 8;
  GemvTile tile{.rows = rows,
                .columns = weights_a_thread / products,
                .threads = std::max(capabilities.subgroup_size, 32U),
                .lanes = lanes_for(lanes, rows > 2 ? 8 : 16)};
  while (tile.columns > 1 && !capabilities.registers.hold(scalar_words(tile, products), tile.threads))
    tile.columns /= 2;
  const std::int64_t workgroups = workgroups_of(tile, most);
  for (GemvTile wider = tile; scalars_fit(wider, products, capabilities); wider.threads *= 2) {
    tile = wider;
    const bool enough = tile.threads >= 128 && workgroups * tile.threads >= threads_a_core * capabilities.compute_units;
    if (enough || tile.threads * tile.lanes >= most.k || tile.threads >= 256) break;
  }
  return tile;
}

/// A thread's spans and sums, and what it fetches of the left rows.
std::int64_t span_words(const GemvTile& tile, const GemvWorkload& work, const Fragments& matrices) {
  const Tier& tier = matrices.tier();
  const std::int64_t step = span_step(matrices);
  const std::int64_t column = step / SpanDecoder::span * work.span_words * matrices.copies() + tier.fragment.m;
  const std::int64_t rows = tile.rows * step / (work.normalizes ? 1 : 2) / tile.sharers;
  return (work.products * tier.fragment.n * column + rows) / tier.subgroup_threads;
}

bool spans_fit(const GemvTile& tile, const GemvWorkload& work, const Fragments& matrices,
               const Capabilities& capabilities) {
  const std::int64_t lanes = matrices.tier().subgroup_threads;
  const std::int64_t row_words = 9 * span_step(matrices) / SpanDecoder::span | 4;
  const std::int64_t sum_words =
      work.products * divide_up(matrices.results_within(tile.rows), 4) * tile.sharers * lanes;
  const std::int64_t slice_bytes = 16 * std::max(tile.rows * row_words, sum_words) + 4 * (tile.rows + 1);
  return std::cmp_less_equal(tile.threads, capabilities.invocations) && (tile.sharers == 1 || !work.normalizes) &&
         capabilities.registers.hold(span_words(tile, work, matrices), tile.threads) &&
         tile.threads / lanes / tile.sharers * slice_bytes <= capabilities.shared_bytes;
}

}  // namespace

std::string GemvTile::name() const {
  return has_spans() ? formatted("spans {}x{} by {} threads", rows, columns, threads)
                     : formatted("{}x{} by {} threads of {}", rows, columns, threads, lanes);
}

std::vector<GemvTile> scalar_gemv_tiles(const GemvWorkload& work, const Capabilities& capabilities) {
  std::vector tiles{usual_scalar_tile(work, capabilities)};
  if (!capabilities.tuning) return tiles;
  for (const std::int64_t columns : {2, 4, 8, 16}) {
    for (const std::int64_t threads : {32, 64, 128, 256, 512}) {
      const GemvTile tile{tiles[0].rows, columns, threads, tiles[0].lanes};
      if (scalars_fit(tile, work.products, capabilities) && tile != tiles[0]) tiles.push_back(tile);
    }
  }
  return tiles;
}

std::vector<GemvTile> span_gemv_tiles(const GemvWorkload& work, const Capabilities& capabilities) {
  const Fragments matrices = Fragments::swapped(capabilities).value();
  const Tier& tier = matrices.tier();
  const std::int64_t rows = tile_rows(work, tier.fragment.m);
  std::vector<GemvTile> tiles;
  for (const auto& [most_rows, sharers, slices] : span_grids) {
    const GemvTile tile{.rows = std::min(rows, most_rows),
                        .columns = sharers * tier.fragment.n,
                        .threads = sharers * slices * tier.subgroup_threads,
                        .lanes = 8,
                        .sharers = sharers};
    if ((sharers == 1 || rows > 4) && spans_fit(tile, work, matrices, capabilities) &&
        std::ranges::count(tiles, tile) == 0)
      tiles.push_back(tile);
  }
  // Sharing the left rows must leave work for every core, and a core room for a second workgroup. NVIDIA's compiler
  // takes about twice the registers that the data does.
  std::ranges::stable_partition(tiles, [&](const GemvTile& tile) {
    if (tile.sharers > 1) return 5 * workgroups_of(tile, work.most) >= 7 * std::int64_t{capabilities.compute_units};
    return 4 * span_words(tile, work, matrices) * tile.threads <= capabilities.registers.core;
  });
  return tiles;
}

std::int64_t span_step(const Fragments& matrices) { return matrices.chunk() / 8 * SpanDecoder::span; }

bool has_spans(const Value& weights, const WeightFormat* format, const Capabilities& capabilities) {
  const SpanDecoder* const spans = format == nullptr ? nullptr : format->spans();
  return spans != nullptr && capabilities.fragments && capabilities.half_matrix() && !capabilities.registers.scarce &&
         capabilities.subgroup_arithmetic && capabilities.trusts("gemv_spans.comp") &&
         always_multiple(weights.shape.back(), spans->alignment) &&
         fills_words(weights, runs_of(weights), spans->alignment, 32);
}

}  // namespace hekla
