#pragma once

#include "backend/vulkan/buffer.hpp"
#include "backend/vulkan/layouts.hpp"

namespace hekla::vulkan {

/// The descriptor sets of one layout. There are none until one is needed; then they come in batches, and are reused.
class SetStock {
 public:
  explicit SetStock(std::shared_ptr<const SetLayout> layout) : layout_(std::move(layout)) {}
  SetStock(const SetStock&) = delete;
  SetStock& operator=(const SetStock&) = delete;
  ~SetStock();

  vk::DescriptorSet take();
  void give_back(vk::DescriptorSet set) { free_.push_back(set); }

 private:
  std::shared_ptr<const SetLayout> layout_;
  std::vector<vk::raii::DescriptorPool> pools_;
  std::vector<vk::DescriptorSet> free_;
  std::size_t made_ = 0;
  /// This stock's share of the sets that lavapipe holds in the process.
  std::size_t mapped_ = 0;
};

// Queries and parameters are handed out in order, and a pool of them goes with its last user.
struct Pools {
  Device device;
  Context& context;
  vk::raii::CommandPool commands{nullptr};
  vk::raii::Fence fence{nullptr};
  std::map<const SetLayout*, SetStock> sets;
  std::shared_ptr<const vk::raii::QueryPool> queries;
  std::uint32_t free_queries = 0;
  Range free_parameters;

  SetStock& stock(const std::shared_ptr<const SetLayout>& layout) {
    return sets.try_emplace(layout.get(), layout).first->second;
  }
  /// Ready to record.
  [[nodiscard]] vk::raii::CommandBuffer take_command_buffer(const std::string& name) const;
  /// The first of `count` in `queries`.
  std::uint32_t take_queries(std::uint32_t count);
  Range hold_parameters(std::span<const std::byte> bytes);
  void wait_for_fence() const;
};

}  // namespace hekla::vulkan
