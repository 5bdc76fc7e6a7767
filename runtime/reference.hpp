#pragma once

#include "backend/execution/registry.hpp"
#include "runtime/random_state.hpp"

namespace hekla {

/// Runs a graph on the CPU reference, with nothing fused.
std::vector<Tensor> run_reference(const Graph& graph, const Registry& registry, std::span<const Tensor> inputs,
                                  const Tensor& random_state = RandomState().next(),
                                  const std::function<void()>& checkpoint = {}, const std::vector<bool>& wanted = {});

}  // namespace hekla
