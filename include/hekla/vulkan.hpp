#pragma once

#include <vulkan/vulkan_core.h>

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "hekla/session.hpp"

// For a host that has a Vulkan device of its own.
namespace hekla {

/// The features and extensions that Hekla would like, of those that a physical device has. It needs none of them.
struct DeviceWishes {
  /// For the `pNext` of a `VkDeviceCreateInfo`. The host may change this chain, and add to it.
  std::shared_ptr<VkPhysicalDeviceFeatures2> features;
  std::vector<const char*> extensions;
};

/// `api_version` is that of the instance's `VkApplicationInfo`.
HEKLA_API DeviceWishes device_wishes(VkInstance instance, VkPhysicalDevice physical_device, std::uint32_t api_version,
                                     const DeviceOptions& options = {});

/// The host's handles. They must outlive everything that Hekla makes on them, a run's outputs included.
struct HostDevice {
  VkInstance instance = VK_NULL_HANDLE;
  std::uint32_t api_version = VK_API_VERSION_1_1;  ///< That of the instance's `VkApplicationInfo`.
  VkPhysicalDevice physical_device = VK_NULL_HANDLE;
  VkDevice device = VK_NULL_HANDLE;
  /// What the device was created from, read during `adopt_device` alone. Hekla uses only what this enables.
  const VkDeviceCreateInfo* create_info = nullptr;
  std::uint32_t queue_family = 0;  ///< It must be able to compute.
  VkQueue queue = VK_NULL_HANDLE;
  /// If given, called before and after each of Hekla's submissions, on the thread that submits.
  std::function<void()> lock_queue;
  std::function<void()> unlock_queue;
};

HEKLA_API Device adopt_device(const HostDevice& host, const DeviceOptions& options = {});

/// A dense, row-major tensor in a buffer that can be the source of a transfer or, for an output, its destination.
struct HostBuffer {
  VkBuffer buffer = VK_NULL_HANDLE;
  VkDeviceSize offset = 0;
  DataType type = DataType::float32;  ///< Floats are converted from and to the model's.
  std::vector<std::int64_t> shape;
};

/// The first level and layer of a two-dimensional image, with the same usage as a buffer needs.
struct HostImage {
  VkImage image = VK_NULL_HANDLE;
  /// R, RG or RGBA of 8 bits (UNORM or SRGB) or of 16- or 32-bit floats, or BGRA of 8 bits.
  VkFormat format = VK_FORMAT_UNDEFINED;
  VkExtent2D extent{};
  VkImageLayout layout_before = VK_IMAGE_LAYOUT_GENERAL;  ///< May be undefined for an output.
  VkImageLayout layout_after = VK_IMAGE_LAYOUT_GENERAL;
};

/// By the names of inputs or outputs. A `Tensor` is an input that never changes, and is read only once.
using Resources = std::map<std::string, std::variant<HostBuffer, HostImage, Tensor>, std::less<>>;

struct TimelinePoint {
  VkSemaphore semaphore = VK_NULL_HANDLE;
  std::uint64_t value = 0;
};

/// A run from the host's buffers and images into others, recorded once and executed any number of times. It waits for
/// all earlier commands on its queue, and all later ones wait for it, so the host needs no barrier.
class DeviceRun {
 public:
  /// Shares the session's weights and options, and may outlive it. Only the given outputs are computed. Throws for a
  /// model that needs the host during a run: for shapes or branches that depend on data, or for random numbers.
  HEKLA_API DeviceRun(Session& session, const Resources& inputs, const Resources& outputs);
  DeviceRun(const DeviceRun&) = delete;
  DeviceRun& operator=(const DeviceRun&) = delete;
  HEKLA_API DeviceRun(DeviceRun&&) noexcept;
  HEKLA_API DeviceRun& operator=(DeviceRun&&) noexcept;
  /// Waits for what `submit` has started. The host's command buffers that hold the run must have finished.
  HEKLA_API ~DeviceRun();

  /// Hands the run to the queue, and returns at once.
  HEKLA_API void submit(std::span<const TimelinePoint> waits, std::span<const TimelinePoint> signals);
  /// Adds the run to a primary command buffer of the queue's family, outside any render pass. Afterwards nothing is
  /// bound in it.
  HEKLA_API void record(VkCommandBuffer commands) const;
  /// Throws if an execution that has finished since the last check met bad data, such as an index out of range.
  HEKLA_API void check() const;

 private:
  struct Parts;
  std::shared_ptr<Parts> parts_;
};

}  // namespace hekla
