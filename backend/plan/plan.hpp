#pragma once

#include <map>

#include "backend/execution/encoder.hpp"
#include "backend/execution/registry.hpp"
#include "backend/plan/images.hpp"
#include "backend/plan/schedule.hpp"
#include "hekla/session.hpp"

namespace hekla {

/// Every decision about the runs in one range of input shapes, as plain data.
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
  std::map<TensorId, ArenaPlace> arena_places;
  /// The bytes of each of the arena's buffers, of which there is at least one.
  std::vector<std::uint64_t> arena_buffers;
  /// The most bytes of the arena and the images that are alive on one level.
  std::uint64_t live_bytes = 0;
  /// The most that the arena and the images may take during its runs, with what they keep for other plans.
  std::uint64_t room = 0;
  /// How many bands its chains have in all. Without any, every tensor exists whole.
  std::size_t bands = 0;

  [[nodiscard]] std::uint64_t arena_bytes() const;
  /// Of the arena and the images.
  [[nodiscard]] std::uint64_t activation_bytes() const;
};

struct MemoryLimits {
  static constexpr std::uint64_t none = std::numeric_limits<std::uint64_t>::max();

  std::uint64_t activation_bytes = none;  ///< The user's.
  std::uint64_t free_bytes = none;        ///< For weights and activations together.
  std::uint64_t buffer_bytes = none;      ///< For each of the arena's buffers.
};

struct PlanOptions {
  Capabilities capabilities;
  Precision precision = Precision::model;
  Storage storage = Storage::buffer;
  /// Unused bytes to leave after every tensor in the arena, where stray writes can be found.
  std::uint64_t guard_bytes = 0;
  /// A dispatch that is estimated to take longer is done in several parts.
  double submission_seconds = std::numeric_limits<double>::infinity();
  MemoryLimits memory;
};

/// Runs the registry's passes on a lowered program, then encodes, schedules and places it: in bands, where memory
/// demands that.
Plan make_plan(Program& program, const Registry& registry, PlanOptions options);

}  // namespace hekla
