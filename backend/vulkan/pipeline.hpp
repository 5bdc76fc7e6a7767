#pragma once

#include "backend/vulkan/layouts.hpp"
#include "backend/vulkan/shader.hpp"

namespace hekla::vulkan {

/// Shared by the pipelines that differ only in their entry points and specialization constants.
struct Module {
  std::shared_ptr<Context> context;
  vk::raii::ShaderModule handle{nullptr};
};

struct Pipeline {
  std::shared_ptr<const Layout> layout;
  std::vector<std::shared_ptr<const Module>> modules;
  Interface interface;
  bool uniform_parameters = false;
  bool has_statistics = false;
  vk::raii::RenderPass pass{nullptr};  ///< Null unless it draws.
  vk::raii::Pipeline handle{nullptr};
};

/// Gives a pipeline that has its layout a render pass and a handle.
void create_graphics(Pipeline& pipeline, const Drawing& drawing,
                     std::span<const vk::PipelineShaderStageCreateInfo> stages, const vk::raii::PipelineCache& cache);

}  // namespace hekla::vulkan
