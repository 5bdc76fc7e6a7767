#include "backend/plan/plan.hpp"

#include <numeric>

#include "backend/execution/symbols.hpp"
#include "backend/plan/doubles.hpp"
#include "backend/plan/fitting.hpp"
#include "backend/plan/precision.hpp"

namespace hekla {

std::uint64_t Plan::arena_bytes() const { return std::reduce(arena_buffers.begin(), arena_buffers.end()); }

std::uint64_t Plan::activation_bytes() const {
  std::uint64_t bytes = arena_bytes();
  for (const PooledImage& image : images.images) bytes += image.bytes();
  return bytes;
}

Plan make_plan(Program& program, const Registry& registry, PlanOptions options) {
  const bool exact = options.precision == Precision::model;
  options.capabilities.narrows_float64 = !exact;
  // First while each operation is one node's, and again for what the passes have made.
  if (exact) refuse_narrowing(program, options.capabilities);
  if (program.symbols != nullptr) program.symbols->blame(nullptr);
  for (const Pass& pass : registry.passes()) pass(program, options.capabilities);
  if (exact) refuse_narrowing(program, options.capabilities);

  // Precision is decided before bands are, so that they do not change it.
  Work work{.live = program.live_operations()};
  program.update_loops(work.live);
  work.tensors = choose_storage(program, work.live, options.precision);
  return fit_in_memory(program, std::move(work), options);
}

}  // namespace hekla
