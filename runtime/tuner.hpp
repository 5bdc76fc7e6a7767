#pragma once

#include "runtime/runner.hpp"

namespace hekla {

/// The device time of each way to do one of a model's tasks, over all the times that the model does it.
struct TaskTimes {
  std::string usual;
  std::map<std::string, double> seconds;

  /// The usual way, unless another is faster by more than the noise of measuring.
  [[nodiscard]] std::string best() const;
};

/// Runs a model in every way that its kernels offer, and returns the times by task. Throws if a way changes its
/// outputs.
std::map<std::string, TaskTimes> measure_ways(const Graph& graph, const Registry& registry, const Gpu& gpu,
                                              const SessionOptions& options, std::span<const Tensor> inputs);

}  // namespace hekla
