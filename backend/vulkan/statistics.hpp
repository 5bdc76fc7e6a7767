#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "backend/vulkan/interface.hpp"

namespace hekla::vulkan {

struct Pipeline;

/// What a driver's compiler says of a pipeline, by the driver's own names.
using DriverStatistics = std::map<std::string, double, std::less<>>;

struct PipelineStatistics {
  DriverStatistics reported;
  /// Both are absent if the driver does not say. It counts them in its own way, so they compare only within a driver.
  std::optional<std::uint64_t> registers;
  std::optional<std::uint64_t> spills;
  bool uses_matrices = false;
};

/// Finds the registers and the spills among what a driver reports for a shader with this interface.
PipelineStatistics interpret_statistics(DriverStatistics reported, const Interface& interface);

/// Runs nothing. The driver reports only on pipelines made after `Pipelines::capture_statistics`.
PipelineStatistics statistics_of(const Pipeline& pipeline);

}  // namespace hekla::vulkan
