#include "backend/vulkan/context.hpp"

#include "backend/base/arithmetic.hpp"
#include "backend/base/formatted.hpp"
#include "backend/base/system.hpp"

namespace hekla::vulkan {
namespace {

/// What Hekla holds of the device's memory.
VmaStatistics held_by(VmaAllocator allocator) {
  std::array<VmaBudget, VK_MAX_MEMORY_HEAPS> heaps{};
  vmaGetHeapBudgets(allocator, heaps.data());
  VmaStatistics all{};
  for (const VmaBudget& heap : heaps) {
    all.blockCount += heap.statistics.blockCount;
    all.allocationBytes += heap.statistics.allocationBytes;
  }
  return all;
}

Cause cause_of(int result) {
  if (result == VK_ERROR_DEVICE_LOST) return Cause::device_lost;
  const bool memory = result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY;
  return memory ? Cause::out_of_memory : Cause::other;
}

struct DriverUsers {
  std::atomic<int> count = 0;
  std::atomic<std::uint32_t> forks = 0;
};

DriverUsers& driver_users() {
  static DriverUsers users;
  return users;
}

}  // namespace

DriverUse::DriverUse() {
  DriverUsers& users = driver_users();
  if (users.count > 0 && users.forks != os::forks_so_far()) fail_after_fork();
  users.forks = os::forks_so_far();
  ++users.count;
}

DriverUse::~DriverUse() { --driver_users().count; }

void Findings::add(std::string_view message) {
  const std::scoped_lock lock(mutex_);
  messages_.append("\n").append(message);
}

void Findings::throw_any() {
  const std::scoped_lock lock(mutex_);
  if (!messages_.empty()) fail("the validation layers report:{}", std::exchange(messages_, {}));
}

Context::Context(const DeviceOptions& options)
    : minimum(options.limits == Limits::minimum),
      api_version(minimum ? vk::ApiVersion11 : vk::ApiVersion13),
      descriptor_batch(options.descriptor_batch),
      loader(options.get_instance_proc_addr == nullptr ? reinterpret_cast<VulkanEntry>(os::open_vulkan_loader())
                                                       : options.get_instance_proc_addr) {
  if (descriptor_batch == 0) fail("a batch of descriptor sets cannot be empty");
  if (options.allocation_callbacks != nullptr) {
    host_callbacks = std::bit_cast<vk::AllocationCallbacks>(*options.allocation_callbacks);
  }
}

Context::~Context() {
  if (!borrowed) return;
  allocator.reset();
  device.release();
  instance.release();
}

void Context::check_allocation(VkResult result, std::uint64_t bytes) const {
  if (result == VK_SUCCESS) return;
  constexpr std::uint64_t mebibyte = 1 << 20;
  const std::string message =
      formatted("cannot allocate {} MiB on {}, which has {} MiB, of which Hekla holds {}: {}",
                divide_up(bytes, mebibyte), info.name, info.memory_bytes / mebibyte,
                held_by(allocator.get()).allocationBytes / mebibyte, vk::to_string(static_cast<vk::Result>(result)));
  throw Error(message, cause_of(result));
}

std::uint64_t Context::free_bytes() const {
  vk::StructureChain<vk::PhysicalDeviceMemoryProperties2, vk::PhysicalDeviceMemoryBudgetPropertiesEXT> chain;
  if (!reports_budget) chain.unlink<vk::PhysicalDeviceMemoryBudgetPropertiesEXT>();
  physical.getDispatcher()->vkGetPhysicalDeviceMemoryProperties2(*physical, chain.get());
  const auto& memory = chain.get().memoryProperties;
  const auto& reported = chain.get<vk::PhysicalDeviceMemoryBudgetPropertiesEXT>();
  std::array<VmaBudget, VK_MAX_MEMORY_HEAPS> own{};
  vmaGetHeapBudgets(allocator.get(), own.data());

  std::uint64_t bytes = 0;
  for (std::uint32_t heap = 0; heap < memory.memoryHeapCount; ++heap) {
    const bool local = static_cast<bool>(memory.memoryHeaps[heap].flags & vk::MemoryHeapFlagBits::eDeviceLocal);
    if (!local && required_for_kernels() != 0) continue;
    const VmaStatistics& held = own.at(heap).statistics;
    const std::uint64_t budget = reports_budget ? reported.heapBudget[heap] : memory.memoryHeaps[heap].size;
    const std::uint64_t used = reports_budget ? reported.heapUsage[heap] : held.blockBytes;
    bytes += budget - std::min(budget, used) + held.blockBytes - std::min(held.blockBytes, held.allocationBytes);
  }
  return bytes;
}

void Context::check_room(std::uint64_t bytes) const {
  // Past its budget, a discrete GPU's driver may succeed by moving memory to the host.
  if (bytes > info.memory_bytes || (required_for_kernels() != 0 && bytes > free_bytes()))
    check_allocation(VK_ERROR_OUT_OF_DEVICE_MEMORY, bytes);
  if (held_by(allocator.get()).blockCount >= properties.limits.maxMemoryAllocationCount) {
    check_allocation(VK_ERROR_TOO_MANY_OBJECTS, bytes);
  }
}

void Context::submit(const vk::SubmitInfo& work, vk::Fence fence) {
  const std::scoped_lock lock(queue_mutex);
  if (lock_queue) lock_queue();
  const VkResult result = queue.getDispatcher()->vkQueueSubmit(*queue, 1, work, fence);
  if (unlock_queue) unlock_queue();
  if (result != VK_SUCCESS)
    throw vk::SystemError(vk::make_error_code(static_cast<vk::Result>(result)), "vkQueueSubmit");
}

void fail_to(std::string_view action, const vk::SystemError& error) {
  const Cause cause = cause_of(error.code().value());
  const char* const reason =
      cause == Cause::device_lost ? "the device was lost, and must be opened again" : error.what();
  throw Error(formatted("cannot {}: {}", action, reason), cause);
}

}  // namespace hekla::vulkan
