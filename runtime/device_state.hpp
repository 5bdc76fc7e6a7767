#pragma once

#include <mutex>
#include <optional>

#include "backend/base/forks.hpp"
#include "backend/vulkan/commands.hpp"
#include "backend/vulkan/pipelines.hpp"
#include "hekla/device.hpp"

namespace hekla {

/// An open Vulkan device, as sessions use it.
struct Gpu {
  vulkan::Device device;
  std::shared_ptr<vulkan::Pipelines> pipelines;
  /// What plans may use, which can be less than the device has.
  Capabilities capabilities;
  /// Whether shaders, commands and every run's writes are checked. Slow.
  bool validate = false;
};

/// For any thread that holds the mutex. They are made on first use.
struct SharedPools {
  std::mutex mutex;
  std::shared_ptr<vulkan::Pools> pools;
};

struct Device::State {
  DeviceInfo info;
  std::optional<Gpu> gpu;  ///< Absent for the reference.
  /// For copies of `DeviceMemory`.
  std::shared_ptr<SharedPools> copy_pools = owned_by_process(new SharedPools);
};

/// The way between a `Device` and its state, for code inside Hekla.
struct DeviceAccess {
  static Device open(std::string_view selector, const DeviceOptions& options, bool validate);
  static Device wrap(Gpu gpu);
  /// Throws for a Vulkan device that a forked child has inherited.
  static const std::optional<Gpu>& gpu(const Device& device);
  static SharedPools& copy_pools(const Device& device) { return *device.state_->copy_pools; }
};

}  // namespace hekla
