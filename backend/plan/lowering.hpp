#pragma once

#include "backend/execution/registry.hpp"
#include "backend/plan/wiring.hpp"

namespace hekla {

/// Adds a graph's work to `program`, node by node through the registry's rules, and returns its outputs.
Values lower(const Graph& graph, std::span<const Value> inputs, const Registry& registry, Program& program);
/// The same with a lowering of the caller's, who keeps `wirings` to lower the same graph faster again. An output that
/// is not `wanted` is left empty, and the nodes that only such outputs need are left out. An empty list wants all.
Values lower(const Graph& graph, std::span<const Value> inputs, const Registry& registry, Lowering& lowering,
             Wirings& wirings, const std::vector<bool>& wanted = {});

/// Ends a segment in the middle of lowering, because a rule needs the elements of `questions`. Returns the work so far,
/// whose outputs are the questions and then each tensor that it carries on. Lowering takes those as given from here.
Program cut(Lowering& lowering, const Values& questions);

}  // namespace hekla
