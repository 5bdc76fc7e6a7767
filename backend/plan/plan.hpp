#pragma once

#include <map>

#include "backend/execution/encoder.hpp"
#include "backend/execution/registry.hpp"
#include "backend/plan/images.hpp"
#include "backend/plan/schedule.hpp"
#include "hekla/session.hpp"

namespace hekla {

/// Every decision about a run with one set of input shapes, as plain data.
struct Plan {
  Encoding encoding;
  /// The body of a loop is named again for every iteration.
  Levels levels;
  Values inputs;
  /// Each shows the whole of a tensor, unless it is constant.
  Values outputs;
  /// Those of `Program::observed` that dispatches write. They outlive the run, as outputs do.
  std::map<std::string_view, Value> observed;
  /// The folded tensors that dispatches read.
  std::vector<TensorId> weights;
  ImagePool images;
  /// Where the other tensors are, except error flags, carried tensors and inputs that nothing needs.
  std::map<TensorId, std::uint64_t> arena_offsets;
  std::uint64_t arena_bytes = 0;
  /// The most bytes of the arena and the images that are alive on one level.
  std::uint64_t live_bytes = 0;
};

struct PlanOptions {
  Capabilities capabilities;
  Precision precision = Precision::model;
  Storage storage = Storage::buffer;
  /// Unused bytes to leave after every tensor in the arena, where stray writes can be found.
  std::uint64_t guard_bytes = 0;
  /// A dispatch that is estimated to take longer is done in several parts.
  double submission_seconds = std::numeric_limits<double>::infinity();
};

/// Runs the registry's passes on a lowered program, then encodes, schedules and places it.
Plan make_plan(Program& program, const Registry& registry, PlanOptions options);

}  // namespace hekla
