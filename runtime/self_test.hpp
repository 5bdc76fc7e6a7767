#pragma once

#include "backend/vulkan/disk_cache.hpp"
#include "runtime/context.hpp"

namespace hekla {

/// A small graph with one output, which reaches one of the kernels.
struct SelfTestCase {
  std::string name;
  Graph graph;
  std::vector<Tensor> inputs;
  Precision precision = Precision::model;
  /// Whether to try every variant that fits the device, and not only those that the tuner would.
  bool all_variants = false;
  /// False if its first task with variants only prepares the kernel that it is meant for.
  bool varies = true;
};

/// One variant of one case.
struct SelfTestResult {
  std::string name;
  std::string variant;
  /// What is not to be used if it has failed: shaders, or the cooperative matrices altogether.
  std::vector<std::string> kernels;
  std::string failure;  ///< Empty if it is right.
};

/// Runs the variants of each case, even in shaders that have failed before, and compares them with the reference. A
/// result for which the device was lost is the last.
std::vector<SelfTestResult> run_self_test(std::span<const SelfTestCase> cases, const Registry& registry, Gpu gpu,
                                          const Progress& progress);

/// Adds the kernels of the failed results to those that the cache folder holds for the device and its driver, and
/// returns them all. Throws if it cannot be written.
std::vector<std::string> store_faulty_kernels(const vulkan::DiskCache& cache, const DeviceInfo& device,
                                              std::span<const SelfTestResult> results);

/// Takes those from what plans may use.
void avoid_faulty_kernels(const vulkan::DiskCache& cache, const DeviceInfo& device, Capabilities& capabilities);

}  // namespace hekla
