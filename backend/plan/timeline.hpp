#pragma once

#include "backend/execution/encoder.hpp"
#include "backend/plan/arena.hpp"
#include "backend/plan/schedule.hpp"

namespace hekla {

/// With its loops' iterations, a plan may take this many dispatches. Each costs memory in the command buffer.
constexpr std::size_t most_dispatches = 2'000'000;

/// The order of an encoding's dispatches, with the body of each loop in it once, on levels of its own.
struct Timeline {
  struct Body {
    LoopId loop = 0;
    std::size_t first = 0;
    std::size_t end = 0;
  };

  Levels levels;
  std::vector<Body> bodies;  ///< In the order in which they end, and so the inner ones first.
};

/// Schedules the body of each loop, and then the loop as one task among those around it. For `bytes`, see `schedule`.
Timeline arrange(const Encoding& encoding, std::span<const std::uint64_t> bytes = {});

/// For each tensor, when it is needed; one that is not has no bytes. `inputs` arrive at step 0, each level is a step,
/// and `outputs` leave at the step after the last. What passes between iterations, or into or out of a loop, spans it.
std::vector<Lifetime> lifetimes_of(const Timeline& timeline, const Encoding& encoding, std::span<const Value> inputs,
                                   std::span<const Value> outputs);

/// Repeats the levels of each body for its iterations. Every other iteration has its states and their next values in
/// each other's places, and for those it adds dispatches to `encoding`.
Levels take_iterations(Timeline timeline, Encoding& encoding);

}  // namespace hekla
