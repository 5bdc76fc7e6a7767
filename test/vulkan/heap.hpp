#pragma once

#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include "backend/base/arithmetic.hpp"

namespace hekla::test {

/// Host memory for the driver, which knows what is still held.
class Heap {
 public:
  VkAllocationCallbacks callbacks() {
    return {.pUserData = this, .pfnAllocation = allocate, .pfnReallocation = reallocate, .pfnFree = release};
  }
  [[nodiscard]] std::size_t held() const { return sizes_.size(); }
  [[nodiscard]] std::size_t strangers() const { return strangers_; }

 private:
  static void* allocate(void* self, std::size_t size, std::size_t alignment, VkSystemAllocationScope /*scope*/) {
    Heap& heap = *static_cast<Heap*>(self);
    const std::scoped_lock lock(heap.mutex_);
    alignment = std::max(alignment, sizeof(void*));
    void* const block = std::aligned_alloc(alignment, round_up(size, alignment));  // NOLINT(*-owning-memory)
    heap.sizes_[block] = size;
    return block;
  }

  static void* reallocate(void* self, void* old, std::size_t size, std::size_t alignment,
                          VkSystemAllocationScope scope) {
    Heap& heap = *static_cast<Heap*>(self);
    const std::scoped_lock lock(heap.mutex_);
    void* const block = size == 0 ? nullptr : allocate(self, size, alignment, scope);
    if (block != nullptr && old != nullptr) std::memcpy(block, old, std::min(size, heap.sizes_[old]));
    release(self, old);
    return block;
  }

  static void release(void* self, void* block) {
    Heap& heap = *static_cast<Heap*>(self);
    const std::scoped_lock lock(heap.mutex_);
    if (block != nullptr && heap.sizes_.erase(block) == 0) ++heap.strangers_;
    std::free(block);  // NOLINT(*-no-malloc, *-owning-memory)
  }

  std::recursive_mutex mutex_;
  std::map<void*, std::size_t> sizes_;
  std::size_t strangers_ = 0;
};

}  // namespace hekla::test
