#include "ops/matmul/variants.hpp"
#include "ops/rows.hpp"

namespace hekla {
namespace {

void encode_gemv(const MatmulTask& task) {
  const auto [batch, m, n, k] = task.size;
  const RowGroups rows(task.encoder, task.operation.inputs[1], batch * n, k);
  Kernel kernel = task.encoder.kernel("gemv.comp");
  kernel.read("left", task.operation.inputs[0], {batch, k}, rows.lanes());
  kernel.result(task.operation, {batch, n});
  kernel.pass("N", n);
  task.define_left_bytes(kernel);
  kernel.count_arithmetic(task.size.arithmetic());
  rows.dispatch(task.encoder, std::move(kernel), 1, "gemv");
}

}  // namespace

// It reads each element of the right operand once, on all cores.
void add_gemv(const MatmulTask& task, Variants& variants) {
  const double reading = task.size.arithmetic() / 2 / timing::elements_a_cycle / task.capabilities().compute_units;
  variants.push_back({.cycles = timing::memory_wait + timing::workgroup_ending + reading,
                      .name = [] { return "gemv"; },
                      .encode = encode_gemv});
}

}  // namespace hekla
