#pragma once

#include "backend/vulkan/context.hpp"

namespace hekla::vulkan {

/// Shared by the pipelines whose shaders have the same interface.
struct Layout {
  std::shared_ptr<Context> context;
  vk::raii::DescriptorSetLayout buffers{nullptr};
  vk::raii::DescriptorSetLayout parameters{nullptr};  ///< Null where they are push constants.
  vk::raii::PipelineLayout handle{nullptr};
};

struct Pipeline {
  std::shared_ptr<const Layout> layout;
  vk::raii::Pipeline handle{nullptr};
};

}  // namespace hekla::vulkan
