#include "backend/vulkan/descriptors.hpp"

#include "backend/vulkan/image_handles.hpp"

namespace hekla::vulkan {
namespace {

void check_resource(const Port& port, const Bound& bound, const vk::PhysicalDeviceLimits& limits) {
  const bool lacks_image = !bound.image && port.kind != Resource::sampler;
  const bool lacks_sampler = !bound.sampler && (port.kind == Resource::sampler || port.kind == Resource::sampled_image);
  if (port.is_buffer() ? !bound.range.buffer : lacks_image || lacks_sampler) {
    fail("binding {} is given a resource without memory", port.place.name());
  }
  if (!port.is_buffer()) return;
  const std::uint64_t size = bound.range.size;
  if (size < std::max<std::uint64_t>(port.least_bytes, 1)) {
    fail("binding {} is too small: it has {} bytes, and the shader needs {}", port.place.name(), size,
         port.least_bytes);
  }
  const bool uniform = port.kind == Resource::uniform_buffer;
  const std::uint64_t step = uniform ? limits.minUniformBufferOffsetAlignment : limits.minStorageBufferOffsetAlignment;
  if (bound.range.offset % step != 0) fail("binding {} does not start at a multiple of {}", port.place.name(), step);
  const std::uint64_t most =
      std::min<std::uint64_t>(bound.range.buffer->size() - bound.range.offset,
                              uniform ? limits.maxUniformBufferRange : limits.maxStorageBufferRange);
  if (size > most) fail("binding {} is too large: it has {} bytes, and can have {}", port.place.name(), size, most);
}

}  // namespace

void check_bindings(const Pipeline& pipeline, std::span<const Bound> bindings) {
  const std::vector<Port>& ports = pipeline.interface.ports;
  std::vector<BindingMask> missing;
  for (const auto& set : pipeline.layout->sets) missing.push_back(set->mask);
  for (const Bound& bound : bindings) {
    const auto port = std::ranges::lower_bound(ports, bound.place, {}, &Port::place);
    if (port == ports.end() || port->place != bound.place) fail("there is no binding {}", bound.place.name());
    if (!missing[bound.place.set][bound.place.binding]) fail("binding {} is given twice", bound.place.name());
    missing[bound.place.set].reset(bound.place.binding);
    check_resource(*port, bound, pipeline.layout->context->properties.limits);
  }
  for (const Port& port : ports) {
    if (port.used && missing[port.place.set][port.place.binding]) fail("binding {} is missing", port.place.name());
  }
}

std::vector<std::uint64_t> key_of(const Layout& layout, std::span<const Bound> bindings) {
  const auto address = [](const void* object) { return std::bit_cast<std::uintptr_t>(object); };
  std::vector<std::uint64_t> key{address(&layout)};
  for (const auto& [place, range, image, sampler] : bindings) {
    key.insert(key.end(), {place.set, place.binding, address(range.buffer.get()), range.offset, range.size,
                           address(image.get()), address(sampler.get())});
  }
  return key;
}

void write_descriptors(const Layout& layout, std::span<const vk::DescriptorSet> sets, std::span<const Bound> bindings) {
  std::vector<vk::DescriptorBufferInfo> buffers(bindings.size());
  std::vector<vk::DescriptorImageInfo> images(bindings.size());
  std::vector<vk::WriteDescriptorSet> writes(bindings.size());
  for (std::size_t index = 0; index < bindings.size(); ++index) {
    const auto& [place, range, image, sampler] = bindings[index];
    if (range.buffer)
      buffers[index] =
          vk::DescriptorBufferInfo{.buffer = range.buffer->handle(), .offset = range.offset, .range = range.size};
    if (image)
      images[index] = vk::DescriptorImageInfo{.imageView = image->view, .imageLayout = vk::ImageLayout::eGeneral};
    if (sampler) images[index].sampler = sampler->handle;
    writes[index] =
        vk::WriteDescriptorSet{.dstSet = sets[place.set],
                               .dstBinding = place.binding,
                               .descriptorCount = 1,
                               .descriptorType = descriptor_type(layout.sets[place.set]->kinds.at(place.binding)),
                               .pImageInfo = range.buffer ? nullptr : &images[index],
                               .pBufferInfo = range.buffer ? &buffers[index] : nullptr};
  }
  layout.context->device.updateDescriptorSets(writes, {});
  ++layout.context->descriptor_updates;
}

}  // namespace hekla::vulkan
