#include "ops/matmul/register_tiles.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "backend/base/formatted.hpp"
#include "ops/matmul/timing.hpp"

namespace hekla {
namespace {

constexpr auto register_tiles = std::to_array<RegisterTile>({
    // Many columns: each subgroup has its own weights.
    {{1, 8, 1}, {8, 2, 2}, Staged::left, true},
    {{1, 4, 1}, {6, 2, 2}, Staged::left, true},
    {{1, 4, 1}, {6, 2, 2}, Staged::left},
    {{1, 4, 1}, {4, 2, 2}, Staged::left},
    {{1, 4, 2}, {4, 2, 2}, Staged::left},
    {{1, 4, 1}, {2, 2, 4}, Staged::left},
    // Many rows: each has its own pixels or tokens.
    {{4, 1, 1}, {4, 4, 2}, Staged::right},
    {{4, 1, 1}, {2, 4, 2}, Staged::right},
    {{4, 1, 1}, {2, 4, 3}, Staged::right},
    {{4, 1, 1}, {4, 2, 2}, Staged::right},
    {{4, 1, 1}, {2, 2, 2}, Staged::right},
    // A short K.
    {{4, 1, 1}, {2, 2, 1}},
    {{4, 1, 1}, {2, 1, 2}},
    {{1, 4, 1}, {1, 2, 2}},
    // Few results: subgroups share K, and each starts all its reads at once.
    {{2, 2, 2}, {2, 2, 3}},
    {{1, 2, 2}, {2, 2, 3}},
    {{1, 3, 4}, {2, 2, 3}},
    {{1, 1, 4}, {2, 2, 3}},
    {{1, 1, 4}, {2, 2, 2}},
    {{1, 1, 4}, {1, 2, 2}},
    {{1, 1, 8}, {3, 2, 3}},
    {{1, 1, 8}, {2, 2, 3}},
    {{1, 1, 16}, {1, 2, 3}},
    {{1, 1, 16}, {1, 1, 3}},
});

constexpr std::array<std::int64_t, 9> split_counts{2, 3, 4, 5, 6, 8, 12, 16, 24};

/// The cycles of a core for one step of one workgroup, if the core had nothing to wait for.
double step_cycles(const RegisterTile& tile, const Extent& size, const MatmulWorkload& work, double filled) {
  // For halves: what a core does in a cycle, and the part of a read that misses although a neighbour has made it too.
  constexpr double products = 806;
  constexpr double fetched_elements = 26;
  constexpr double loaded_elements = 48;
  constexpr double decoded_elements = 26;
  constexpr double missed_again = 0.16;
  constexpr double located_columns = 19;

  const bool left = tile.staged == Staged::left;
  const bool right = tile.staged == Staged::right;
  const auto m = static_cast<double>(size.m);
  const auto n = static_cast<double>(size.n);
  const auto k = static_cast<double>(size.k);
  const auto left_users = static_cast<double>(tile.subgroups.n);
  const auto right_users = static_cast<double>(tile.subgroups.m);
  const double rows = std::min(m, static_cast<double>(work.m)) * (left ? 1 : 1 + missed_again * (left_users - 1));
  const double columns = std::min(n, static_cast<double>(work.n)) * (right ? 1 : 1 + missed_again * (right_users - 1));
  const double fetching = filled * k * (rows + columns * (work.decodes ? 0.5 : 1)) / fetched_elements;
  const double loading =
      k * (m * (left_users + (left ? 1 : 0)) + n * (right_users + (right ? 1 : 0))) / loaded_elements;
  const double locating = work.taps > 1 ? k * left_users * right_users / located_columns : 0;
  const double decoding = work.decodes ? k * n * (right ? 1 : right_users) / decoded_elements : 0;
  return timing::overlapped(m * n * k / products + decoding, timing::overlapped(fetching, loading)) + locating;
}

// The constants were fitted to an H100's times for 130 matmuls and convolutions of real models, where the tile with the
// least estimate is within 3% of the best on average.
double tile_cycles(const RegisterTile& tile, const MatmulWorkload& work, const Fragments& matrices,
                   const Capabilities& capabilities) {
  constexpr double launch = 9600;
  constexpr double second_launch = 8700;
  constexpr double wait = 790;
  constexpr double memory_elements = 6.4;  // For each core, in a cycle.
  constexpr double partial_sums = 1.3;     // Likewise.

  const auto& [batch, m, n, k, taps, terms, decodes] = work;
  const Extent size = tile.size(matrices);
  const auto cores = static_cast<double>(capabilities.compute_units);
  const std::int64_t steps = round_up(divide_up(k, tile.splits * size.k), tile.ring());
  const double step =
      step_cycles(tile, size, work, static_cast<double>(k) / static_cast<double>(steps * tile.splits * size.k));
  // With one subgroup for each of a core's schedulers, a pipeline leaves gaps.
  const double step_alone = tile.pipelined ? std::max(wait, step * (tile.subgroup_count() < 8 ? 1.9 : 1)) : wait + step;
  // Weights that are not staged are decoded word by word, and each waits for memory.
  const bool stalls = decodes && tile.staged != Staged::right && m > size.m;
  const double step_waits = stalls ? wait * static_cast<double>(tile.fragments.n * tile.fragments.k) : 0;
  const double ending =
      static_cast<double>(size.m * size.n) * (0.15 + 0.057 * static_cast<double>(tile.splits > 1 ? 0 : terms) +
                                              0.072 * static_cast<double>(tile.subgroups.k > 1 ? tile.subgroups.k : 0));

  const double working = timing::cycles_of({.count = tile.splits * batch * divide_up(m, size.m) * divide_up(n, size.n),
                                            .threads = tile.subgroup_count() * matrices.tier().subgroup_threads,
                                            .held_words = tile.held_words(matrices),
                                            .busy = static_cast<double>(steps) * step + 0.46 * ending,
                                            .alone = static_cast<double>(steps) * (step_alone + step_waits) + ending},
                                           capabilities);
  const double results = static_cast<double>(batch * m) * static_cast<double>(n);
  const std::int64_t distinct_rows = m / taps + (decodes ? n / 3 : n);
  const double operands = static_cast<double>(batch * k) * static_cast<double>(distinct_rows);
  const double reducing = second_launch + static_cast<double>(tile.splits) * results / partial_sums / cores;
  return launch + timing::overlapped(working, (operands + results) / memory_elements / cores) +
         (tile.splits > 1 ? reducing : 0);
}

/// A driver for the CPU takes a second to compile a dozen multiplications.
RegisterTile shrunk(RegisterTile tile) {
  tile.fragments = {std::min<std::int64_t>(tile.fragments.m, 2), tile.staged == Staged::right ? 2 : 1, 1};
  return tile;
}

}  // namespace

Extent RegisterTile::size(const Fragments& matrices) const {
  const Extent& each = matrices.tier().fragment;
  return {subgroups.m * fragments.m * each.m, subgroups.n * fragments.n * each.n,
          subgroups.k * fragments.k * matrices.chunk()};
}

std::int64_t RegisterTile::held_words(const Fragments& matrices) const {
  const Extent whole = size(matrices);
  const std::int64_t fetched_rows =
      whole.m * (staged == Staged::left ? 1 : subgroups.n) + whole.n * (staged == Staged::right ? 1 : subgroups.m);
  return whole.m * whole.n * subgroups.k + ring() * fetched_rows * whole.k / 2 * matrices.copies();
}

std::int64_t RegisterTile::passes(const Fragments& matrices, const Capabilities& capabilities) const {
  const Extent whole = size(matrices);
  const std::int64_t staged_rows = (staged == Staged::left ? whole.m : 0) + (staged == Staged::right ? whole.n : 0);
  const std::int64_t threads = subgroup_count() * matrices.tier().subgroup_threads;
  // The stage has two halves.
  if (std::cmp_greater(threads, capabilities.invocations) ||
      !capabilities.registers.hold(held_words(matrices) / threads, threads) ||
      4 * staged_rows * whole.k * matrices.copies() > capabilities.shared_bytes) {
    return 0;
  }
  for (std::int64_t count = 1; count <= fragments.m; ++count) {
    const std::int64_t bytes = subgroups.k == 1 ? 0 : 4 * subgroups.k * whole.m * whole.n / count;
    if (fragments.m % count == 0 && std::cmp_less_equal(bytes, capabilities.shared_bytes)) return count;
  }
  return 0;
}

std::string RegisterTile::name(const Fragments& matrices) const {
  const Extent whole = size(matrices);
  constexpr std::array stagings{"", ", left staged", ", right staged"};
  return formatted("registers {}x{}x{} by {}x{}x{}{}{}{}", whole.m, whole.n, whole.k, subgroups.m, subgroups.n,
                   subgroups.k, stagings.at(static_cast<std::size_t>(staged)), pipelined ? ", pipelined" : "",
                   splits > 1 ? formatted(", split-K {}", splits) : "");
}

std::vector<RatedTile> register_tiles_for(const MatmulWorkload& work, const Fragments& matrices,
                                          const Capabilities& capabilities) {
  constexpr std::int64_t shortest_split = 256;
  const double arithmetic = MatmulSize{work.batch, work.m, work.n, work.k}.arithmetic();
  std::vector<RatedTile> rated;
  for (const RegisterTile& row : register_tiles) {
    RegisterTile tile = capabilities.unrolls ? row : shrunk(row);
    if (tile.passes(matrices, capabilities) == 0 || (work.decodes && tile.pipelined) ||
        std::ranges::count(rated, tile, &RatedTile::tile) > 0) {
      continue;
    }
    const Extent size = tile.size(matrices);
    const std::int64_t workgroups = work.batch * divide_up(work.m, size.m) * divide_up(work.n, size.n);
    const auto rate = [&] {
      if (!timing::idles_cores(tile.splits * workgroups, arithmetic, capabilities))
        rated.push_back({tile, tile_cycles(tile, work, matrices, capabilities)});
    };
    rate();
    for (const std::int64_t splits : split_counts) {
      tile.splits = splits;
      if (work.k < splits * std::max(size.k, shortest_split) ||
          splits * workgroups > 4 * std::int64_t{capabilities.compute_units})
        break;
      rate();
    }
  }
  std::ranges::stable_sort(rated, {}, &RatedTile::cycles);
  return rated;
}

}  // namespace hekla
