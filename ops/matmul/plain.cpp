// Kernels without tiles, for doubles.

#include "ops/matmul/variants.hpp"
#include "ops/rows.hpp"

namespace hekla {
namespace {

void encode_plain_matmul(const MatmulTask& task) {
  const auto [batch, m, n, k] = task.size;
  const RowGroups rows(task.encoder, task.operation.inputs[0], batch * m, k);
  Kernel kernel = task.encoder.kernel("matmul_plain.comp");
  kernel.read("right", task.operation.inputs[1], {batch, n, k}, rows.lanes());
  kernel.result(task.operation, {batch * m * n});
  kernel.pass("M", m);
  kernel.pass("N", n);
  kernel.count_arithmetic(task.size.arithmetic());
  rows.dispatch(task.encoder, std::move(kernel), n, "plain");
}

void encode_plain_convolution(const MatmulTask& task) {
  const auto [groups, m, n, k] = task.size;
  const Window& window = *task.window;
  const Value& x = task.operation.inputs[0];
  const std::int64_t channels = k / window.taps();
  Kernel kernel = task.encoder.kernel("convolution_plain.comp");
  window.define(kernel);
  kernel.read("source", x, window.input_extents(x.size(0), {groups, channels}));
  kernel.read("weights", task.operation.inputs[1], {groups * n, window.taps(), channels});
  kernel.result(task.operation, {m * groups * n});
  kernel.pass("GROUPS", groups);
  kernel.pass("FILTERS", n);
  kernel.pass("CHANNELS", channels);
  kernel.count_arithmetic(task.size.arithmetic());
  task.encoder.dispatch_items(std::move(kernel), m * groups * n, task.label("plain"));
}

}  // namespace

void add_plain(const MatmulTask& task, Variants& variants) {
  variants.push_back({.cycles = task.size.arithmetic() / task.capabilities().compute_units,
                      .name = [] { return "plain"; },
                      .encode = task.window == nullptr ? encode_plain_matmul : encode_plain_convolution});
}

}  // namespace hekla
