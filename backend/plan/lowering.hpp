#pragma once

#include "backend/execution/registry.hpp"
#include "backend/plan/wiring.hpp"

namespace hekla {

/// Adds a graph's work to `program`, node by node through the registry's rules, and returns its outputs.
Values lower(const Graph& graph, std::span<const Value> inputs, const Registry& registry, Program& program);
/// Faster for a caller that lowers the same graph again, and keeps `wirings`.
Values lower(const Graph& graph, std::span<const Value> inputs, const Registry& registry, Program& program,
             Wirings& wirings);

/// Ends a segment in the middle of lowering, because a rule needs the elements of `question`. Returns the work so far,
/// whose outputs are the question and then each tensor that it carries on. `program` takes those as given from here.
Program cut(Program& program, const Value& question);

}  // namespace hekla
