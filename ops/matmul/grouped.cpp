#include <algorithm>

#include "backend/base/formatted.hpp"
#include "ops/elementwise/elementwise.hpp"
#include "ops/matmul/variants.hpp"

namespace hekla {
namespace {

std::int64_t group_channels(const MatmulTask& task) { return task.size.k / task.window->taps(); }

/// The channels that so many neighbouring filters read.
std::int64_t channels_under(const MatmulTask& task, std::int64_t filters) {
  return std::max<std::int64_t>(filters / task.size.n, 1) * group_channels(task);
}

/// A thread's filters are a part of one group or a few whole groups.
std::int64_t filter_lanes(const MatmulTask& task) {
  constexpr std::int64_t most_channels = 16;
  const std::int64_t filters = task.size.n;
  std::int64_t lanes = streaming_lanes(task.encoder, task.operation, task.size.batch * filters);
  while (filters % lanes != 0 && (lanes % filters != 0 || channels_under(task, lanes) > most_channels)) lanes /= 2;
  return lanes;
}

void encode_grouped(const MatmulTask& task, std::int64_t strip) {
  const Window& window = *task.window;
  const Value& x = task.operation.inputs[0];
  const std::int64_t channels = group_channels(task);
  const std::int64_t filters = task.size.batch * task.size.n;
  const std::int64_t lanes = filter_lanes(task);
  const std::int64_t strips = divide_up(window.output.back(), strip);
  Kernel kernel = task.encoder.kernel("grouped_strips.comp");
  window.define(kernel);
  kernel.define("GROUP_CHANNELS", channels);
  kernel.define("GROUP_FILTERS", task.size.n);
  kernel.define("STRIP", strip);
  kernel.pass("FILTERS", filters);
  kernel.pass("STRIPS", strips);
  kernel.read("source", x, window.input_extents(x.size(0), {task.size.batch * channels}),
              lanes_for(channels_under(task, lanes), 8));
  kernel.read("weights", move_axis(task.operation.inputs[1], 0, -1), {window.taps(), channels, filters}, lanes);
  kernel.result(task.operation, {task.size.m, filters}, lanes);
  kernel.count_arithmetic(task.size.arithmetic());
  task.encoder.dispatch_items(std::move(kernel), task.size.m / window.output.back() * strips * (filters / lanes),
                              formatted("grouped strips of {}", strip));
}

}  // namespace

bool has_short_lines(const Window& window, std::int64_t channels) {
  constexpr std::int64_t most_weights = 48;
  return !window.transposed && window.size.back() * channels <= most_weights;
}

// The pixels of a strip share their weights, which are most of what a thread reads.
void add_grouped_strips(const MatmulTask& task, Variants& variants) {
  const Window& window = *task.window;
  const std::int64_t cores = task.capabilities().compute_units;
  const std::int64_t items_a_core =
      (task.size.m * task.size.batch * task.size.n).upper_bound() / filter_lanes(task) / cores;
  const std::int64_t lines = window.taps() / window.size.back();
  for (const std::int64_t strip : {1, 2, 4}) {
    const bool known = strip == 1 || (128 * strip <= items_a_core && strip < window.output.back());
    const double reads = task.size.arithmetic() / static_cast<double>(strip * cores);
    const double cycles = static_cast<double>(lines * timing::memory_wait) + reads / timing::elements_a_cycle;
    variants.push_back({.cycles = known ? cycles : Variant::unknown,
                        .name = [strip] { return formatted("grouped strips of {}", strip); },
                        .encode = [strip](const MatmulTask& own) { encode_grouped(own, strip); }});
  }
}

}  // namespace hekla
