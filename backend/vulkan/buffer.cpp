#include "backend/vulkan/buffer.hpp"

#include <algorithm>

#include "backend/base/formatted.hpp"
#include "backend/vulkan/context.hpp"

namespace hekla::vulkan {
namespace {

VmaAllocationCreateInfo allocation_for(Memory memory, bool coherent, const Context& context) {
  if (memory == Memory::device)
    return {.usage = VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE, .requiredFlags = context.required_for_kernels()};
  const bool host = memory == Memory::host;
  const VmaAllocationCreateFlags access =
      host ? VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT : VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT;
  return {.flags = access | VMA_ALLOCATION_CREATE_MAPPED_BIT,
          .usage = host ? VMA_MEMORY_USAGE_AUTO_PREFER_HOST : VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE,
          .requiredFlags = static_cast<VkMemoryPropertyFlags>(coherent ? VK_MEMORY_PROPERTY_HOST_COHERENT_BIT : 0)};
}

}  // namespace

Buffer::Buffer(const Device& device, std::uint64_t bytes, Memory memory, const std::string& name)
    : context_(device.context()), size_(bytes), coherent_(memory != Memory::host || !context_->incoherent_transfers) {
  using Usage = vk::BufferUsageFlagBits;
  const vk::BufferCreateInfo info{.size = std::max(bytes, binding_alignment),
                                  .usage = Usage::eStorageBuffer | Usage::eUniformBuffer | Usage::eVertexBuffer |
                                           Usage::eTransferSrc | Usage::eTransferDst};
  if (memory == Memory::device) context_->check_room(bytes);
  if (bytes > context_->most_buffer_bytes) {
    throw Error(formatted("cannot allocate {} bytes for \"{}\": one buffer on {} holds at most {}", bytes, name,
                          context_->info.name, context_->most_buffer_bytes),
                Cause::out_of_memory);
  }
  const VmaAllocationCreateInfo wanted = allocation_for(memory, coherent_, *context_);
  VmaAllocationInfo made{};
  context_->check_allocation(vmaCreateBuffer(context_->allocator.get(), info, &wanted, &handle_, &allocation_, &made),
                             bytes);
  context_->give_name(vk::Buffer(handle_), name);
  ++context_->allocations;
  mapped_ = static_cast<std::byte*>(made.pMappedData);
}

Buffer::~Buffer() {
  // A caller's tensors hold buffers, and a forked child may drop them.
  if (!context_->origin.is_inherited()) vmaDestroyBuffer(context_->allocator.get(), handle_, allocation_);
}

void Buffer::flush(std::uint64_t offset, std::uint64_t bytes) const {
  if (!coherent_)
    context_->check_allocation(vmaFlushAllocation(context_->allocator.get(), allocation_, offset, bytes), bytes);
}

void Buffer::invalidate(std::uint64_t offset, std::uint64_t bytes) const {
  if (!coherent_)
    context_->check_allocation(vmaInvalidateAllocation(context_->allocator.get(), allocation_, offset, bytes), bytes);
}

Range allocate(const Device& device, std::uint64_t bytes, Memory memory, const std::string& name) {
  return {.buffer = std::make_shared<const Buffer>(device, bytes, memory, name), .offset = 0, .size = bytes};
}

}  // namespace hekla::vulkan
