#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "hekla/export.h"

struct VkAllocationCallbacks;
struct VkInstance_T;

namespace hekla {

/// The kinds of device, best first.
enum class DeviceKind : std::uint8_t { discrete_gpu, integrated_gpu, virtual_gpu, cpu, other, reference };

struct DeviceInfo {
  std::string name;
  std::string driver;
  DeviceKind kind = DeviceKind::other;
  std::uint64_t memory_bytes = 0;
  bool cooperative_matrices = false;  ///< Whether fp16 matmuls run on cooperative matrices.
};

/// The machine's Vulkan devices, best first. Throws if it has no Vulkan driver.
HEKLA_API std::vector<DeviceInfo> list_devices();

/// Deletes what all devices keep in the cache folder: shaders, pipelines, tuning, and the results of probes and
/// self-tests. Safe while they are in use.
HEKLA_API void clear_cache_folder();

/// With `minimum`, a device is treated as the weakest that Vulkan 1.1 allows, with no optional feature.
enum class Limits : std::uint8_t { device, minimum };

/// The type of `vkGetInstanceProcAddr`.
using VulkanEntry = auto (*)(VkInstance_T* instance, const char* name) -> void (*)();

struct DeviceOptions {
  Limits limits = Limits::device;
  /// Where every Vulkan function comes from, if not from the machine's loader, which is then not needed.
  VulkanEntry get_instance_proc_addr = nullptr;
  /// Given to every Vulkan call that takes them, from any thread. The structure is copied.
  const VkAllocationCallbacks* allocation_callbacks = nullptr;
  /// The descriptor sets in a session's first pool for each layout. Later pools double, up to 16 times as many.
  std::uint32_t descriptor_batch = 64;
  /// Every kernel gets its push constants in a uniform buffer, as those past the device's limit always do.
  bool uniform_parameters = false;
};

/// An open device, which any number of sessions may share. Copies refer to the same one.
class Device {
 public:
  /// `selector` is an index into `list_devices()`, a part of a device's name in any case, or "reference" for the CPU
  /// reference, which needs no Vulkan. Without one, the best device is opened.
  HEKLA_API static Device open(std::string_view selector = {}, const DeviceOptions& options = {});

  [[nodiscard]] HEKLA_API const DeviceInfo& info() const;

  /// Frees the pipelines and shader modules that no session is using, and the driver's cache of them.
  HEKLA_API void drop_caches() const;

 private:
  friend struct DeviceAccess;
  struct State;
  explicit Device(std::shared_ptr<State> state) : state_(std::move(state)) {}
  std::shared_ptr<State> state_;
};

}  // namespace hekla
