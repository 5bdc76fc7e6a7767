#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "hekla/device_memory.hpp"
#include "hosts/onnxruntime/runtime.hpp"

namespace hekla::ort {

/// A device that the runtime's sessions and tensors share, until a session finds it lost.
struct SharedDevice {
  Device device;
  std::atomic<bool> lost = false;
  /// Small blocks that were freed, since the runtime asks for the same ones in every run. Under the allocator's lock.
  std::deque<DeviceMemory> spare;
};

/// One device's memory, for any number of threads. The runtime adds offsets to the addresses that it gets, but only a
/// provider and its transfers go there, so they are numbers that no process can have mapped.
class Allocator : public OrtAllocator {
 public:
  /// `index` is in `list_devices`.
  explicit Allocator(std::size_t index);

  [[nodiscard]] const OrtMemoryInfo* info() const { return info_; }
  [[nodiscard]] bool serves(const OrtMemoryDevice* device) const;
  /// The device is open while a session or a tensor is on it.
  std::shared_ptr<SharedDevice> open();
  /// Throws if the tensor is not in this allocator's memory.
  DeviceMemory memory_of(const Ort::ConstValue& tensor);
  /// Likewise, but one in host memory is copied. The runtime's own MemcpyFromHost leaves its result there.
  DeviceMemory memory_with(const Ort::ConstValue& tensor);

 private:
  struct Block {
    std::shared_ptr<SharedDevice> device;
    DeviceMemory memory;
  };

  void* allocate(std::size_t bytes);
  void release(void* address);

  std::size_t index_;
  Ort::MemoryInfo info_;
  std::mutex mutex_;
  std::weak_ptr<SharedDevice> open_;
  std::map<std::uintptr_t, Block> blocks_;
  std::uintptr_t next_address_ = std::uintptr_t{1} << 62;
};

/// Copies tensors between the host and the allocators' memories, and among those. The runtime releases it.
class Transfers : public OrtDataTransferImpl {
 public:
  explicit Transfers(std::vector<std::shared_ptr<Allocator>> allocators);

 private:
  /// Null if it is none of theirs.
  [[nodiscard]] Allocator* allocator_of(const OrtMemoryDevice* device) const;
  [[nodiscard]] bool can_copy(const OrtMemoryDevice* from, const OrtMemoryDevice* to) const;
  void copy(const Ort::ConstValue& from, Ort::UnownedValue to) const;

  std::vector<std::shared_ptr<Allocator>> allocators_;
};

}  // namespace hekla::ort
