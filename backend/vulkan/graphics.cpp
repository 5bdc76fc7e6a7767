#include "backend/vulkan/image_handles.hpp"
#include "backend/vulkan/pipeline.hpp"

namespace hekla::vulkan {
namespace {

constexpr Format canvas_format{.number = Number::real, .bits = 32, .channels = 4};

vk::raii::RenderPass make_pass(const Context& context) {
  const auto attachment = [&](vk::Format format, vk::AttachmentStoreOp store) {
    return vk::AttachmentDescription{.format = format,
                                     .loadOp = vk::AttachmentLoadOp::eClear,
                                     .storeOp = store,
                                     .stencilLoadOp = vk::AttachmentLoadOp::eDontCare,
                                     .stencilStoreOp = vk::AttachmentStoreOp::eDontCare,
                                     .initialLayout = vk::ImageLayout::eGeneral,
                                     .finalLayout = vk::ImageLayout::eGeneral};
  };
  const std::array attachments{attachment(vulkan_format(canvas_format), vk::AttachmentStoreOp::eStore),
                               attachment(depth_format(context), vk::AttachmentStoreOp::eDontCare)};
  const vk::AttachmentReference color{.attachment = 0, .layout = vk::ImageLayout::eGeneral};
  const vk::AttachmentReference depth{.attachment = 1, .layout = vk::ImageLayout::eGeneral};
  const auto subpass = vk::SubpassDescription{.pDepthStencilAttachment = &depth}.setColorAttachments(color);
  return context.create<vk::raii::RenderPass>(
      vk::RenderPassCreateInfo{}.setAttachments(attachments).setSubpasses(subpass), "color and depth");
}

}  // namespace

void create_graphics(Pipeline& pipeline, const Drawing& drawing,
                     std::span<const vk::PipelineShaderStageCreateInfo> stages, const vk::raii::PipelineCache& cache) {
  const Context& context = *pipeline.layout->context;
  if (drawing.blend &&
      !context.supports(vulkan_format(canvas_format), vk::FormatFeatureFlagBits::eColorAttachmentBlend)) {
    fail("{} cannot blend 32-bit floats", context.info.name);
  }
  std::vector<vk::VertexInputBindingDescription> buffers;
  std::vector<vk::VertexInputAttributeDescription> attributes;
  for (const std::uint32_t floats : drawing.attributes) {
    const Format format{.channels = floats};
    const auto index = static_cast<std::uint32_t>(buffers.size());
    buffers.push_back({.binding = index, .stride = static_cast<std::uint32_t>(format.bytes())});
    attributes.push_back({.location = index, .binding = index, .format = vulkan_format(format)});
  }
  const auto vertices =
      vk::PipelineVertexInputStateCreateInfo{}.setVertexBindingDescriptions(buffers).setVertexAttributeDescriptions(
          attributes);
  const vk::PipelineInputAssemblyStateCreateInfo assembly{.topology = vk::PrimitiveTopology::eTriangleList};
  const vk::PipelineViewportStateCreateInfo viewport{.viewportCount = 1, .scissorCount = 1};
  const vk::PipelineRasterizationStateCreateInfo rasterization{.lineWidth = 1};
  const vk::PipelineMultisampleStateCreateInfo samples;
  const vk::PipelineDepthStencilStateCreateInfo depth{
      .depthTestEnable = vk::True, .depthWriteEnable = vk::True, .depthCompareOp = vk::CompareOp::eLessOrEqual};
  const vk::PipelineColorBlendAttachmentState over{.blendEnable = drawing.blend ? vk::True : vk::False,
                                                   .srcColorBlendFactor = vk::BlendFactor::eSrcAlpha,
                                                   .dstColorBlendFactor = vk::BlendFactor::eOneMinusSrcAlpha,
                                                   .srcAlphaBlendFactor = vk::BlendFactor::eOne,
                                                   .dstAlphaBlendFactor = vk::BlendFactor::eOneMinusSrcAlpha,
                                                   .colorWriteMask = ~vk::ColorComponentFlags()};
  const auto blending = vk::PipelineColorBlendStateCreateInfo{}.setAttachments(over);
  const std::array sizes{vk::DynamicState::eViewport, vk::DynamicState::eScissor};
  const auto dynamic = vk::PipelineDynamicStateCreateInfo{}.setDynamicStates(sizes);
  pipeline.pass = make_pass(context);
  const auto info = vk::GraphicsPipelineCreateInfo{.pVertexInputState = &vertices,
                                                   .pInputAssemblyState = &assembly,
                                                   .pViewportState = &viewport,
                                                   .pRasterizationState = &rasterization,
                                                   .pMultisampleState = &samples,
                                                   .pDepthStencilState = &depth,
                                                   .pColorBlendState = &blending,
                                                   .pDynamicState = &dynamic,
                                                   .layout = pipeline.layout->handle,
                                                   .renderPass = pipeline.pass}
                        .setStages(stages);
  pipeline.handle = context.device.createGraphicsPipeline(cache, info, context.callbacks());
}

}  // namespace hekla::vulkan
