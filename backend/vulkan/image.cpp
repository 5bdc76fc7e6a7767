#include <algorithm>
#include <array>

#include "backend/vulkan/image_handles.hpp"

namespace hekla::vulkan {
namespace {

using FormatFeature = vk::FormatFeatureFlagBits;
using Usage = vk::ImageUsageFlagBits;
using enum vk::Format;

struct FormatRow {
  Number number;
  std::uint32_t bits;
  std::array<vk::Format, 4> by_channels;
};

constexpr auto formats = std::to_array<FormatRow>({
    {Number::real, 16, {eR16Sfloat, eR16G16Sfloat, eR16G16B16Sfloat, eR16G16B16A16Sfloat}},
    {Number::real, 32, {eR32Sfloat, eR32G32Sfloat, eR32G32B32Sfloat, eR32G32B32A32Sfloat}},
    {Number::signed_integer, 8, {eR8Sint, eR8G8Sint, eR8G8B8Sint, eR8G8B8A8Sint}},
    {Number::signed_integer, 16, {eR16Sint, eR16G16Sint, eR16G16B16Sint, eR16G16B16A16Sint}},
    {Number::signed_integer, 32, {eR32Sint, eR32G32Sint, eR32G32B32Sint, eR32G32B32A32Sint}},
    {Number::unsigned_integer, 8, {eR8Uint, eR8G8Uint, eR8G8B8Uint, eR8G8B8A8Uint}},
    {Number::unsigned_integer, 16, {eR16Uint, eR16G16Uint, eR16G16B16Uint, eR16G16B16A16Uint}},
    {Number::unsigned_integer, 32, {eR32Uint, eR32G32Uint, eR32G32B32Uint, eR32G32B32A32Uint}},
    {Number::unsigned_fraction, 8, {eR8Unorm, eR8G8Unorm, eR8G8B8Unorm, eR8G8B8A8Unorm}},
    {Number::unsigned_fraction, 16, {eR16Unorm, eR16G16Unorm, eR16G16B16Unorm, eR16G16B16A16Unorm}},
    {Number::signed_fraction, 8, {eR8Snorm, eR8G8Snorm, eR8G8B8Snorm, eR8G8B8A8Snorm}},
    {Number::signed_fraction, 16, {eR16Snorm, eR16G16Snorm, eR16G16B16Snorm, eR16G16B16A16Snorm}},
});

std::shared_ptr<const Image> create_image(const std::shared_ptr<Context>& context, vk::Extent2D extent,
                                          vk::Format format, vk::ImageUsageFlags usage, const std::string& name) {
  const bool depth = static_cast<bool>(usage & Usage::eDepthStencilAttachment);
  const auto aspect = depth ? vk::ImageAspectFlagBits::eDepth : vk::ImageAspectFlagBits::eColor;
  Image image{.context = context, .extent = extent, .whole = {.aspectMask = aspect, .levelCount = 1, .layerCount = 1}};
  attempt("create an image", [&] {
    image.handle = context->create<vk::raii::Image>(vk::ImageCreateInfo{.imageType = vk::ImageType::e2D,
                                                                        .format = format,
                                                                        .extent = {extent.width, extent.height, 1},
                                                                        .mipLevels = 1,
                                                                        .arrayLayers = 1,
                                                                        .usage = usage},
                                                    name);
    VmaAllocator allocator = context->allocator.get();
    const VmaAllocationCreateInfo wanted{.requiredFlags = context->required_for_kernels(),
                                         .preferredFlags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
    VmaAllocation memory = nullptr;
    const std::uint64_t bytes = image.handle.getMemoryRequirements().size;
    context->check_room(bytes);
    context->check_allocation(vmaAllocateMemoryForImage(allocator, *image.handle, &wanted, &memory, nullptr), bytes);
    image.memory = {memory, Image::Free{allocator}};
    context->check_allocation(vmaBindImageMemory(allocator, memory, *image.handle), bytes);
    image.view = context->create<vk::raii::ImageView>(vk::ImageViewCreateInfo{.image = image.handle,
                                                                              .viewType = vk::ImageViewType::e2D,
                                                                              .format = format,
                                                                              .subresourceRange = image.whole},
                                                      name);
  });
  ++context->allocations;
  return std::make_shared<const Image>(std::move(image));
}

}  // namespace

std::string Format::name() const {
  constexpr std::array suffixes{"f", "i", "ui", "", "_snorm"};
  return std::string("rgba", channels) + std::to_string(bits) + suffixes.at(static_cast<std::size_t>(number));
}

vk::Format vulkan_format(const Format& format) {
  for (const FormatRow& row : formats) {
    if (row.number == format.number && row.bits == format.bits) return row.by_channels.at(format.channels - 1);
  }
  fail("there is no image format {}", format.name());
}

vk::Format depth_format(const Context& context) {
  // Vulkan promises one of the two.
  return context.supports(eD32Sfloat, FormatFeature::eDepthStencilAttachment) ? eD32Sfloat : eX8D24UnormPack32;
}

std::shared_ptr<const Image> make_image(const Device& device, std::uint32_t width, std::uint32_t height,
                                        const Format& format, const ImageUse& use, const std::string& name) {
  const Context& context = *device.context();
  const std::uint32_t limit = context.properties.limits.maxImageDimension2D;
  if (std::min(width, height) == 0 || std::max(width, height) > limit) {
    fail("an image cannot be {} by {}: its sides must be from 1 to {}", width, height, limit);
  }
  vk::ImageUsageFlags usage = Usage::eTransferSrc | Usage::eTransferDst;
  const auto require = [&](bool wanted, FormatFeature feature, Usage more, std::string_view verb) {
    if (!wanted) return;
    if (!context.supports(vulkan_format(format), feature)) {
      fail("{} cannot {} images of the format {}", context.info.name, verb, format.name());
    }
    usage |= more;
  };
  require(use.sampled, FormatFeature::eSampledImage, Usage::eSampled, "sample");
  require(use.filtered, FormatFeature::eSampledImageFilterLinear, Usage::eSampled, "linearly filter");
  require(use.stored, FormatFeature::eStorageImage, Usage::eStorage, "store to");
  require(use.drawn, FormatFeature::eColorAttachment, Usage::eColorAttachment, "draw into");
  return create_image(device.context(), {width, height}, vulkan_format(format), usage, name);
}

std::shared_ptr<const Image> make_depth_image(const std::shared_ptr<Context>& context, vk::Extent2D extent) {
  return create_image(context, extent, depth_format(*context), Usage::eDepthStencilAttachment, "depth");
}

std::shared_ptr<const Sampler> make_sampler(const Device& device, bool linear) {
  const vk::Filter filter = linear ? vk::Filter::eLinear : vk::Filter::eNearest;
  constexpr auto edge = vk::SamplerAddressMode::eClampToEdge;
  const vk::SamplerCreateInfo info{
      .magFilter = filter, .minFilter = filter, .addressModeU = edge, .addressModeV = edge, .addressModeW = edge};
  return attempt("create a sampler", [&] {
    return std::make_shared<const Sampler>(device.context(),
                                           device.context()->create<vk::raii::Sampler>(info, vk::to_string(filter)));
  });
}

}  // namespace hekla::vulkan
