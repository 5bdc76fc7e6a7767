#include "backend/base/formatted.hpp"
#include "ops/elementwise/elementwise.hpp"
#include "ops/matmul/variants.hpp"

namespace hekla {
namespace {

std::int64_t channel_lanes(const MatmulTask& task) {
  return streaming_lanes(task.encoder, task.operation, task.size.batch);
}

/// A thread makes one pixel, or else a `strip` of them.
void encode_depthwise(const MatmulTask& task, std::optional<std::int64_t> strip) {
  const Window& window = *task.window;
  const Value& x = task.operation.inputs[0];
  const std::int64_t channels = task.size.batch;
  const std::int64_t lanes = channel_lanes(task);
  Size items = task.size.m * channels / lanes;
  Kernel kernel = task.encoder.kernel(strip ? "depthwise_strips.comp" : "depthwise.comp");
  window.define(kernel);
  kernel.pass("CHANNELS", channels);
  kernel.read("source", x, window.input_extents(x.size(0), {channels}), lanes);
  kernel.read("weights", move_axis(task.operation.inputs[1], 0, -1), {window.taps(), channels}, lanes);
  kernel.result(task.operation, {task.size.m, channels}, lanes);
  kernel.count_arithmetic(task.size.arithmetic());
  if (strip) {
    const std::int64_t strips = divide_up(window.output.back(), *strip);
    kernel.define("STRIP", *strip);
    kernel.pass("STRIPS", strips);
    items = items / window.output.back() * strips;
  }
  task.encoder.dispatch_items(std::move(kernel), items, strip ? formatted("strips of {}", *strip) : "direct");
}

/// An input and a weight are read for each tap, and the pixels of a `strip` share those reads. A thread waits for
/// memory so many times in a row.
double depthwise_cycles(const MatmulTask& task, std::int64_t strip, std::int64_t waits) {
  const double reads = task.size.arithmetic() / static_cast<double>(strip);
  return static_cast<double>(waits * timing::memory_wait) +
         reads / timing::elements_a_cycle / task.capabilities().compute_units;
}

}  // namespace

void add_depthwise(const MatmulTask& task, Variants& variants) {
  variants.push_back({.cycles = depthwise_cycles(task, 1, task.window->taps()),
                      .name = [] { return "direct"; },
                      .encode = [](const MatmulTask& own) { encode_depthwise(own, std::nullopt); }});
}

void add_depthwise_strips(const MatmulTask& task, Variants& variants) {
  const Window& window = *task.window;
  const std::int64_t items_a_core =
      task.size.m.upper_bound() * task.size.batch / channel_lanes(task) / task.capabilities().compute_units;
  for (const std::int64_t strip : {1, 2, 4}) {
    // Longer strips read less, but the estimate holds only while enough threads are left to hide each other's waiting.
    const bool known = strip == 1 || (256 * strip <= items_a_core && 2 * strip <= window.output.back());
    variants.push_back(
        {.cycles = known ? depthwise_cycles(task, strip, window.taps() / window.size.back()) : Variant::unknown,
         .name = [strip] { return formatted("strips of {}", strip); },
         .encode = [strip](const MatmulTask& own) { encode_depthwise(own, strip); }});
  }
}

}  // namespace hekla
