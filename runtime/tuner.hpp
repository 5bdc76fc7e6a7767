#pragma once

#include "runtime/context.hpp"

namespace hekla {

/// The device time of each kernel variant for one of a model's tasks, over all the times that the model does it.
struct TaskTimes {
  std::string usual;
  std::map<std::string, double> seconds;

  /// The usual variant, unless another is faster by more than the noise of measuring.
  [[nodiscard]] std::string best() const;
};

/// Runs a model in every variant that its kernels offer, and returns the times by task. Throws if a variant changes its
/// outputs.
std::map<std::string, TaskTimes> measure_variants(const Graph& graph, const Registry& registry, const Gpu& gpu,
                                                  const SessionOptions& options, std::span<const Tensor> inputs);

}  // namespace hekla
