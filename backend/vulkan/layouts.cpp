#include "backend/vulkan/layouts.hpp"

#include "backend/base/formatted.hpp"
#include "backend/vulkan/shader.hpp"

namespace hekla::vulkan {
namespace {

SetLayout make_set_layout(const std::shared_ptr<Context>& context, const SetKinds& kinds) {
  SetLayout layout{.context = context, .kinds = kinds};
  std::vector<vk::DescriptorSetLayoutBinding> bindings;
  for (const auto& [binding, kind] : kinds) {
    layout.mask.set(binding);
    bindings.push_back({.binding = binding,
                        .descriptorType = descriptor_type(kind),
                        .descriptorCount = 1,
                        .stageFlags = vk::ShaderStageFlagBits::eCompute});
  }
  layout.handle = context->create<vk::raii::DescriptorSetLayout>(
      vk::DescriptorSetLayoutCreateInfo{}.setBindings(bindings), formatted("set of {} bindings", kinds.size()));
  return layout;
}

}  // namespace

vk::DescriptorType descriptor_type(Resource kind) {
  using enum vk::DescriptorType;
  constexpr std::array types{eStorageBuffer, eUniformBuffer,        eStorageImage,
                             eSampledImage,  eCombinedImageSampler, eSampler};
  return types.at(static_cast<std::size_t>(kind));
}

std::shared_ptr<const Layout> Layouts::get(std::span<const Port> ports, bool uniform_parameters) {
  std::vector<SetKinds> sets(uniform_parameters ? parameter_set + 1 : 0);
  if (uniform_parameters) sets[parameter_set][0] = Resource::uniform_buffer;
  for (const Port& port : ports) {
    if (port.place.binding >= most_bindings)
      fail("binding {} is past the last, {}", port.place.name(), most_bindings - 1);
    if (uniform_parameters && port.place.set == parameter_set) {
      fail("its push constants must travel in a uniform buffer, for which set {} is reserved, but it has binding {}",
           parameter_set, port.place.name());
    }
    sets.resize(std::max<std::size_t>(sets.size(), port.place.set + 1));
    sets[port.place.set][port.place.binding] = port.kind;
  }
  return layouts_.get(sets, [&] {
    Layout layout{.context = context_};
    std::vector<vk::DescriptorSetLayout> handles;
    for (const SetKinds& kinds : sets) {
      layout.sets.push_back(sets_.get(kinds, [&] { return make_set_layout(context_, kinds); }));
      handles.push_back(layout.sets.back()->handle);
    }
    const vk::PushConstantRange constants{.stageFlags = vk::ShaderStageFlagBits::eCompute,
                                          .size = context_->capabilities.push_constant_bytes};
    layout.handle = context_->create<vk::raii::PipelineLayout>(
        vk::PipelineLayoutCreateInfo{}.setSetLayouts(handles).setPushConstantRanges(constants),
        formatted("layout of {} bindings", ports.size()));
    return layout;
  });
}

}  // namespace hekla::vulkan
