#include "hosts/onnxruntime/memory.hpp"

#include <algorithm>

#include "hekla/error.hpp"

namespace hekla::ort {
namespace {

constexpr std::size_t alignment = 256;
constexpr std::size_t most_spare_blocks = 8;
constexpr std::size_t most_spare_block_bytes = std::size_t{2} << 20;

/// Unlike `Ort::GetEpApi`, it cannot throw.
const OrtEpApi& provider_api() { return *Ort::GetApi().GetEpApi(); }

bool is_host(const OrtMemoryDevice* device) {
  return provider_api().MemoryDevice_GetDeviceType(device) == OrtMemoryInfoDeviceType_CPU;
}

std::span<const std::byte> host_bytes(const Ort::ConstValue& tensor) {
  return {static_cast<const std::byte*>(tensor.GetTensorRawData()), tensor.GetTensorSizeInBytes()};
}

}  // namespace

Allocator::Allocator(std::size_t index)
    : OrtAllocator{},
      index_(index),
      info_("Hekla", OrtMemoryInfoDeviceType_GPU, 0, static_cast<std::uint32_t>(index), OrtDeviceMemoryType_DEFAULT, 0,
            OrtDeviceAllocator) {
  version = api_version;
  Info = [](const OrtAllocator* self) noexcept { return static_cast<const Allocator*>(self)->info(); };
  Alloc = [](OrtAllocator* self, std::size_t bytes) { return static_cast<Allocator*>(self)->allocate(bytes); };
  Reserve = Alloc;
  Free = [](OrtAllocator* self, void* address) noexcept { static_cast<Allocator*>(self)->release(address); };
}

bool Allocator::serves(const OrtMemoryDevice* device) const {
  const OrtEpApi& api = provider_api();
  return api.MemoryDevice_AreEqual(device, api.MemoryInfo_GetMemoryDevice(info_));
}

std::shared_ptr<SharedDevice> Allocator::open() {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<SharedDevice> shared = open_.lock();
  if (!shared || shared->lost) open_ = shared = std::make_shared<SharedDevice>(Device::open(std::to_string(index_)));
  return shared;
}

// The interface has no status. The runtime's own allocators throw too, and it reports that as a run's error.
void* Allocator::allocate(std::size_t bytes) {
  const std::shared_ptr<SharedDevice> shared = open();
  const std::scoped_lock lock(mutex_);
  const auto spare = std::ranges::find(shared->spare, bytes, &DeviceMemory::size);
  Block block{shared, spare == shared->spare.end() ? DeviceMemory(shared->device, bytes) : *spare};
  if (spare != shared->spare.end()) shared->spare.erase(spare);
  const std::uintptr_t address = std::exchange(next_address_, next_address_ + (bytes / alignment + 1) * alignment);
  blocks_.emplace(address, std::move(block));
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

void Allocator::release(void* address) {
  const std::scoped_lock lock(mutex_);
  const auto freed = blocks_.extract(reinterpret_cast<std::uintptr_t>(address));
  if (freed.empty() || freed.mapped().memory.size() > most_spare_block_bytes) return;
  std::deque<DeviceMemory>& spare = freed.mapped().device->spare;
  if (spare.size() == most_spare_blocks) spare.pop_front();
  spare.push_back(freed.mapped().memory);
}

DeviceMemory Allocator::memory_of(const Ort::ConstValue& tensor) {
  const std::size_t bytes = tensor.GetTensorSizeInBytes();
  // An empty tensor has no address.
  if (bytes == 0) return {open()->device, 0};
  const auto address = reinterpret_cast<std::uintptr_t>(tensor.GetTensorRawData());
  const std::scoped_lock lock(mutex_);
  const auto after = blocks_.upper_bound(address);
  if (after == blocks_.begin()) throw Error("a tensor is said to be on Hekla's device, but another has allocated it");
  const auto& [start, block] = *std::prev(after);
  return block.memory.part(address - start, bytes);
}

DeviceMemory Allocator::memory_with(const Ort::ConstValue& tensor) {
  if (!is_host(provider_api().Value_GetMemoryDevice(tensor))) return memory_of(tensor);
  DeviceMemory copy(open()->device, tensor.GetTensorSizeInBytes());
  copy.write(host_bytes(tensor));
  return copy;
}

Transfers::Transfers(std::vector<std::shared_ptr<Allocator>> allocators)
    : OrtDataTransferImpl{}, allocators_(std::move(allocators)) {
  ort_version_supported = api_version;
  Release = [](OrtDataTransferImpl* self) noexcept { delete static_cast<Transfers*>(self); };
  CanCopy = [](const OrtDataTransferImpl* self, const OrtMemoryDevice* from, const OrtMemoryDevice* to) noexcept {
    return static_cast<const Transfers*>(self)->can_copy(from, to);
  };
  CopyTensors = [](OrtDataTransferImpl* self, const OrtValue** from, OrtValue** to, OrtSyncStream**,
                   std::size_t count) noexcept {
    return guarded([&] {
      for (std::size_t index = 0; index < count; ++index)
        static_cast<Transfers*>(self)->copy(Ort::ConstValue(from[index]), Ort::UnownedValue(to[index]));
    });
  };
}

Allocator* Transfers::allocator_of(const OrtMemoryDevice* device) const {
  const auto found = std::ranges::find_if(allocators_, [&](const auto& one) { return one->serves(device); });
  return found == allocators_.end() ? nullptr : found->get();
}

bool Transfers::can_copy(const OrtMemoryDevice* from, const OrtMemoryDevice* to) const {
  if (allocator_of(to) != nullptr) return allocator_of(from) != nullptr || is_host(from);
  return allocator_of(from) != nullptr && is_host(to);
}

void Transfers::copy(const Ort::ConstValue& from, Ort::UnownedValue to) const {
  Allocator* const source = allocator_of(provider_api().Value_GetMemoryDevice(from));
  Allocator* const target = allocator_of(provider_api().Value_GetMemoryDevice(to));
  const std::size_t bytes = from.GetTensorSizeInBytes();
  if (bytes != to.GetTensorSizeInBytes()) throw Error("a tensor cannot be copied to one of another size");
  if (bytes == 0) return;
  if (source == nullptr) {
    target->memory_of(Ort::ConstValue(to)).write(host_bytes(from));
  } else if (target == nullptr) {
    source->memory_of(from).read({static_cast<std::byte*>(to.GetTensorMutableRawData()), bytes});
  } else if (source != target || from.GetTensorRawData() != to.GetTensorRawData()) {
    source->memory_of(from).copy_to(target->memory_of(Ort::ConstValue(to)));
  }
}

}  // namespace hekla::ort
