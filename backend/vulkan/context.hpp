#pragma once

#include <vk_mem_alloc.h>

#include <atomic>
#include <bit>
#include <mutex>
#include <string>
#include <vulkan/vulkan_raii.hpp>

#include "backend/base/fail.hpp"
#include "backend/base/forks.hpp"
#include "backend/vulkan/device.hpp"
#include "backend/vulkan/features.hpp"
#include "backend/vulkan/known_devices.hpp"

namespace hekla::vulkan {

/// What the validation layers have reported and nobody has been told yet.
class Findings {
 public:
  void add(std::string_view message);
  void throw_any();

 private:
  std::mutex mutex_;
  std::string messages_;
};

/// Held while Vulkan is in use. A child that was forked meanwhile has a driver without its threads, and cannot get one.
class DriverUse {
 public:
  DriverUse();
  DriverUse(const DriverUse&) = delete;
  DriverUse& operator=(const DriverUse&) = delete;
  DriverUse(DriverUse&&) = delete;
  DriverUse& operator=(DriverUse&&) = delete;
  ~DriverUse();
};

struct Context {
  explicit Context(const DeviceOptions& options);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  Context(Context&&) = delete;
  Context& operator=(Context&&) = delete;
  ~Context();

  DriverUse driver_use;
  Origin origin;
  bool minimum = false;
  /// The instance and the device are a host's, and are not destroyed.
  bool borrowed = false;
  /// The newest Vulkan that may be used, if the device has it too.
  std::uint32_t api_version = vk::ApiVersion13;
  bool validate = false;
  std::optional<vk::AllocationCallbacks> host_callbacks;
  std::uint32_t descriptor_batch = 0;
  bool debug_names = false;
  Findings findings;
  vk::raii::Context loader;
  vk::raii::Instance instance{nullptr};
  vk::raii::DebugUtilsMessengerEXT messenger{nullptr};
  vk::raii::PhysicalDevice physical{nullptr};
  /// With the version and the limits that are in force, against which every use is checked.
  vk::PhysicalDeviceProperties properties;
  std::uint64_t most_buffer_bytes = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t most_allocation_bytes = 0;
  bool reports_budget = false;
  DeviceInfo info;
  DeviceIdentity identity;
  Capabilities capabilities;
  /// Whether `Memory::host` has to be flushed and invalidated.
  bool incoherent_transfers = false;
  Features features;
  vk::raii::Device device{nullptr};
  std::unique_ptr<VmaAllocator_T, decltype(&vmaDestroyAllocator)> allocator{nullptr, vmaDestroyAllocator};
  std::uint32_t queue_family = 0;
  std::uint32_t timestamp_bits = 0;
  vk::raii::Queue queue{nullptr};
  std::mutex queue_mutex;
  std::function<void()> lock_queue;
  std::function<void()> unlock_queue;
  std::atomic<std::uint64_t> allocations = 0;
  std::atomic<std::uint64_t> descriptor_updates = 0;
  std::atomic<std::uint64_t> recordings = 0;

  [[nodiscard]] const vk::AllocationCallbacks* callbacks() const { return host_callbacks ? &*host_callbacks : nullptr; }

  /// How all of a device's objects are made: with the host's callbacks, and with a name for debuggers.
  template <class Object, class Info>
  [[nodiscard]] Object create(const Info& description, const std::string& name) const {
    Object object(device, description, callbacks());
    give_name(*object, name);
    return object;
  }

  template <class Handle>
  void give_name(Handle handle, const std::string& name) const {
    if (!debug_names) return;
    device.setDebugUtilsObjectNameEXT({.objectType = Handle::objectType,
                                       .objectHandle = std::bit_cast<std::uint64_t>(handle),
                                       .pObjectName = name.c_str()});
  }

  [[nodiscard]] bool supports(vk::Format format, vk::FormatFeatureFlags wanted) const {
    return (physical.getFormatProperties(format).optimalTilingFeatures & wanted) == wanted;
  }

  /// What memory for kernels must be. Left to choose, a discrete GPU would take the host's once its own is full, and
  /// run many times slower.
  [[nodiscard]] VkMemoryPropertyFlags required_for_kernels() const {
    return info.kind == DeviceKind::discrete_gpu ? VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT : 0;
  }
  /// Of the heaps that have such memory.
  [[nodiscard]] std::uint64_t free_bytes() const;

  /// Throws unless the allocation of so many bytes has succeeded.
  void check_allocation(VkResult result, std::uint64_t bytes) const;
  /// Throws if the device's memory cannot take so many bytes more, which a driver may find out only when they are used.
  void check_room(std::uint64_t bytes) const;

  void submit(const vk::SubmitInfo& work, vk::Fence fence);
};

[[noreturn]] void fail_to(std::string_view action, const vk::SystemError& error);

/// Runs `work`, and turns a Vulkan failure into an `Error` that says what was being done.
template <class Work>
decltype(auto) attempt(std::string_view action, const Work& work) {
  try {
    return work();
  } catch (const vk::SystemError& error) {
    fail_to(action, error);
  }
}

}  // namespace hekla::vulkan
