#pragma once

#include "backend/execution/program.hpp"

// How a program reads and writes bound state. State that grows along an axis is a cache. That axis is the outermost in
// its memory, so that appending leaves the earlier positions where they are.

namespace hekla {

/// An output that is bound to an input, by their indices.
struct Link {
  std::size_t input = 0;
  std::size_t output = 0;
  bool operator==(const Link&) const = default;
};

using GrowthAxis = std::optional<std::int64_t>;

/// What a plan does with one bound tensor.
struct StateUse {
  enum class Update : std::uint8_t { none, replace, append };

  Link link;
  GrowthAxis read_axis;
  Update update = Update::none;
  // Of the new value.
  GrowthAxis written_axis;
  Sizes shape;
};

/// Adds an input that stays on the device, and returns it with its axes in the model's order.
Value add_state(Program& program, DataType type, const Sizes& shape, GrowthAxis axis);

/// The one axis in which a run changes the shape of its state, if there is one.
GrowthAxis growth_axis(const Shape& before, const Shape& after);

/// Whether a bound output stands for "unchanged": it has no elements, and is not the state cut back along one axis.
/// Merged decoders return such a placeholder for the encoder's caches.
bool is_placeholder(const Sizes& before, const Sizes& after);

/// Lays the bound outputs out as the state is, and has a cache appended to in place where its output is a concatenation
/// that starts with its input. `given` has the graph's inputs, and `uses` come with their links and `read_axis`.
void route_state(Program& program, std::span<const Value> given, std::span<StateUse> uses);

}  // namespace hekla
