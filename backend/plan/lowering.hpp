#pragma once

#include "backend/execution/registry.hpp"

namespace hekla {

/// Adds a graph's work to `program`, node by node through the registry's rules, and returns its outputs.
Values lower(const Graph& graph, std::span<const Value> inputs, const Registry& registry, Program& program);

}  // namespace hekla
