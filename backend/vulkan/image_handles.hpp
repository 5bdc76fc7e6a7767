#pragma once

#include "backend/vulkan/context.hpp"
#include "backend/vulkan/image.hpp"

namespace hekla::vulkan {

struct Image {
  struct Free {
    VmaAllocator allocator;
    void operator()(VmaAllocation allocation) const { vmaFreeMemory(allocator, allocation); }
  };

  std::shared_ptr<Context> context;
  vk::Extent2D extent;
  vk::ImageSubresourceRange whole;
  std::unique_ptr<VmaAllocation_T, Free> memory;
  vk::raii::Image handle{nullptr};
  vk::raii::ImageView view{nullptr};
  /// The first submission that uses the image moves it to the general layout, which serves every use.
  mutable vk::ImageLayout layout = vk::ImageLayout::eUndefined;
};

struct Sampler {
  std::shared_ptr<Context> context;
  vk::raii::Sampler handle{nullptr};
};

vk::Format vulkan_format(const Format& format);

/// The most precise that the device can test depth in.
vk::Format depth_format(const Context& context);

std::shared_ptr<const Image> make_depth_image(const std::shared_ptr<Context>& context, vk::Extent2D extent);

}  // namespace hekla::vulkan
