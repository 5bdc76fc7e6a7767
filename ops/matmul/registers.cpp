#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "ops/matmul/register_tiles.hpp"
#include "ops/matmul/variants.hpp"

namespace hekla {
namespace {

constexpr std::int64_t halves_in_word = 8;

/// Whether `x` is halves whose last axis is aligned words, and whose axes from `first_even` on each have one stride.
bool lies_in_words(const MatmulTask& task, const Value& x, const Sizes& extents, std::size_t first_even) {
  const DeviceTensor tensor = task.encoder.tensor(x);
  const auto axes = runs_by_axis(x, extents);
  if (!axes || tensor.storage != DataType::float16 || tensor.format || tensor.image) return false;
  const auto is_even = [](const Runs& runs) { return runs.size() <= 1; };
  return always_multiple(extents.back(), halves_in_word) && fills_words(x, runs_of(x), halves_in_word, 16) &&
         std::ranges::all_of(std::span(*axes).subspan(first_even), is_even);
}

bool is_quantized(const MatmulTask& task) { return task.encoder.tensor(task.operation.inputs[1]).format != nullptr; }

/// Whether some tap falls outside the image.
bool reaches_padding(const Window& window) {
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    const std::int64_t last = (window.output[axis] - 1) * window.stride[axis] - window.before[axis] +
                              (window.size[axis] - 1) * window.dilation[axis];
    if (window.before[axis] > 0 || last >= window.input[axis]) return true;
  }
  return false;
}

/// Whether the index of a window's first tap, which may lie in the padding, is an int.
bool has_small_indices(const Value& x, const Window& window) {
  auto most = static_cast<double>(x.offset.upper_bound());
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    const bool spatial = axis >= 1 && axis <= window.size.size();
    const std::int64_t padding =
        spatial ? std::abs(window.before[axis - 1]) + std::abs(window.after[axis - 1]) + window.stride[axis - 1] : 0;
    most += static_cast<double>(x.shape[axis].upper_bound() + padding) *
            std::abs(static_cast<double>(x.strides[axis].upper_bound()));
  }
  return most < 0x1p31;
}

bool is_costly(const Expression& epilogue) {
  return std::ranges::any_of(epilogue.terms, [](const Term& term) {
    return (term.function >= Function::sqrt && term.function <= Function::sigmoid) || term.function == Function::rem ||
           term.function == Function::pow;
  });
}

void define_pipeline(Kernel& kernel, const MatmulTask& task, const RegisterTile& tile, std::int64_t step) {
  // Steps past the end are worth their reads only in a long loop, which they spare all its guards.
  constexpr std::int64_t long_loop = 8;
  const Size k = task.size.k;
  const bool whole = k.is_fixed() && always_multiple(k, tile.splits * step * tile.ring()) &&
                     (!tile.pipelined || k >= long_loop * tile.splits * step);
  kernel.define("RING", tile.ring());
  kernel.define("CHUNKS", tile.fragments.k);
  kernel.define_flag("GUARDED", !whole);
  if (!task.slides()) return;
  const std::int64_t channels = k / task.window->taps();
  kernel.define_flag("PADDED", reaches_padding(*task.window));
  kernel.define("TAP_RUN", channels % 32 == 0 ? lanes_for(channels, 64) : channels);
}

void encode_register_tiles(const MatmulTask& task, const RegisterTile& tile) {
  const Fragments matrices = Fragments::of(task.capabilities()).value();
  const Extent size = tile.size(matrices);
  const std::int64_t threads = tile.subgroup_count() * matrices.tier().subgroup_threads;
  Kernel kernel = task.tiled_kernel("matmul_registers.comp", size, halves_in_word);
  matrices.define_for_matmul(kernel, tile.fragments.n);
  tile.subgroups.define(kernel, "SUBGROUPS");
  kernel.define("left_FRAGMENTS", tile.fragments.m);
  kernel.define("right_FRAGMENTS", tile.fragments.n);
  kernel.define("left_SHARERS", tile.staged == Staged::left ? tile.subgroups.n : 1);
  kernel.define("right_SHARERS", tile.staged == Staged::right ? tile.subgroups.m : 1);
  kernel.define("PASSES", tile.passes(matrices, task.capabilities()));
  define_pipeline(kernel, task, tile, size.k);

  constexpr std::int64_t early_registers = 32;
  const std::int64_t operands = tile.splits > 1 ? 0 : std::ssize(task.operation.epilogue.operands);
  const bool early = operands * size.m * size.n <= early_registers * threads && operands > 0;
  kernel.define_flag("EARLY", early);
  // A long epilogue for each of many results would be more code than a core can fetch.
  kernel.define_flag("ROLLED", tile.subgroups.k == 1 && tile.splits == 1 && tile.fragments.m > 1 && !early &&
                                   is_costly(task.operation.epilogue));
  kernel.define("AHEAD", operands > 2 ? 1 : 4);

  // A band's weights stay in the cache while all rows pass them.
  constexpr std::int64_t band_columns = 2048;
  if (task.size.n.upper_bound() > 3 * band_columns / 2 && task.size.m.upper_bound() > size.m)
    kernel.define("BAND", band_columns / size.n);
  dispatch_tiles(task, std::move(kernel),
                 {.tile = size,
                  .threads = threads,
                  .splits = tile.splits,
                  .most_lanes = std::min(matrices.run(tile.fragments.n), halves_in_word),
                  .name = tile.name(matrices)});
}

}  // namespace

bool has_plain_words(const MatmulTask& task) {
  const auto [batch, m, n, k] = task.size;
  const std::vector<Value>& inputs = task.operation.inputs;
  if (!is_quantized(task) && !lies_in_words(task, inputs[1], {batch, n, k}, 2)) return false;
  if (!task.slides()) return lies_in_words(task, inputs[0], task.extents(k), 2);
  // A row keeps a bit for each position of each of the window's three axes.
  const Window& window = *task.window;
  const std::int64_t bits = std::accumulate(window.size.begin(), window.size.end(), 3 - std::ssize(window.size));
  return !window.transposed && has_small_indices(inputs[0], window) && (bits <= 32 || !reaches_padding(window)) &&
         lies_in_words(task, inputs[0], window.input_extents(inputs[0].size(0), {batch, k / window.taps()}), 1);
}

void add_register_tiles(const MatmulTask& task, Variants& variants) {
  const Capabilities& capabilities = task.capabilities();
  if (!capabilities.unrolls && !capabilities.tuning) return;
  const Fragments matrices = Fragments::of(capabilities).value();
  const auto [batch, m, n, k] = task.size.upper_bound().numbers();
  const MatmulWorkload work{.batch = batch,
                            .m = m,
                            .n = n,
                            .k = k,
                            .taps = task.slides() ? task.window->taps() : 1,
                            .terms = std::ssize(task.operation.epilogue.terms),
                            .decodes = is_quantized(task)};
  const std::vector<RatedTile> rated = register_tiles_for(work, matrices, capabilities);
  // The tuner measures those that may well be the best. A driver for the CPU compiles the staged kernel much sooner.
  constexpr double promising = 1.25;
  std::size_t most = capabilities.tuning ? 12 : 1;
  if (!capabilities.unrolls) most = 0;
  const std::string tuned = task.tuned();
  for (std::size_t index = 0; index < rated.size(); ++index) {
    const RegisterTile& tile = rated[index].tile;
    const bool offered = index < most && rated[index].cycles < promising * rated[0].cycles;
    if (!offered && !capabilities.lists_all_variants && (tuned.empty() || tile.name(matrices) != tuned)) continue;
    variants.push_back({.cycles = offered ? rated[index].cycles : Variant::unknown,
                        .name = [tile, matrices] { return tile.name(matrices); },
                        .encode = [tile](const MatmulTask& own) { encode_register_tiles(own, tile); }});
  }
}

}  // namespace hekla
