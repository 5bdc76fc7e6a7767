#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "backend/vulkan/device.hpp"

struct VkBuffer_T;
struct VmaAllocation_T;

namespace hekla::vulkan {

enum class Memory : std::uint8_t {
  device,      ///< The fastest for kernels; not mapped.
  host,        ///< Mapped and cached, for transfers in both directions.
  parameters,  ///< Mapped for writing only, and on the device if possible.
};

class Buffer {
 public:
  Buffer(const Device& device, std::uint64_t bytes, Memory memory, const std::string& name);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  Buffer(Buffer&&) = delete;
  Buffer& operator=(Buffer&&) = delete;
  ~Buffer();

  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// Not for `Memory::device`. `Commands::run` keeps it in step with the device, even where it is not coherent.
  [[nodiscard]] std::span<std::byte> mapped() const { return {mapped_, size_}; }
  [[nodiscard]] VkBuffer_T* handle() const { return handle_; }

  [[nodiscard]] bool is_coherent() const { return coherent_; }
  /// Lets the device see what the host has written to some bytes.
  void flush(std::uint64_t offset, std::uint64_t bytes) const;
  /// Lets the host see what the device has written to them.
  void invalidate(std::uint64_t offset, std::uint64_t bytes) const;

 private:
  std::shared_ptr<Context> context_;
  std::uint64_t size_;
  bool coherent_;
  VkBuffer_T* handle_ = nullptr;
  VmaAllocation_T* allocation_ = nullptr;
  std::byte* mapped_ = nullptr;
};

/// Some bytes of a buffer, which they keep alive.
struct Range {
  std::shared_ptr<const Buffer> buffer;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  [[nodiscard]] Range part(std::uint64_t start, std::uint64_t bytes) const { return {buffer, offset + start, bytes}; }
  [[nodiscard]] std::span<std::byte> mapped() const { return buffer->mapped().subspan(offset, size); }

  bool operator==(const Range&) const = default;
};

/// The whole of a new buffer, whose name debuggers show.
Range allocate(const Device& device, std::uint64_t bytes, Memory memory, const std::string& name);

}  // namespace hekla::vulkan
