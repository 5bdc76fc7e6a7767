#include "backend/vulkan/host_commands.hpp"

#include "backend/vulkan/command_state.hpp"

namespace hekla::vulkan {
namespace {

constexpr auto all_commands = vk::PipelineStageFlagBits::eAllCommands;
constexpr auto any_access = vk::AccessFlagBits::eMemoryRead | vk::AccessFlagBits::eMemoryWrite;
constexpr auto color = vk::ImageAspectFlagBits::eColor;

/// A command buffer that is ready to record, and may be pending several times at once.
vk::raii::CommandBuffer begin(const Pools& pools, vk::CommandBufferLevel level) {
  vk::raii::CommandBuffer buffer = std::move(pools.context.device.allocateCommandBuffers(
      {.commandPool = pools.commands, .level = level, .commandBufferCount = 1})[0]);
  const vk::CommandBufferInheritanceInfo nothing;
  buffer.begin({.flags = vk::CommandBufferUsageFlagBits::eSimultaneousUse, .pInheritanceInfo = &nothing});
  return buffer;
}

/// Runs `copy` while the image is in `layout`.
template <class Copy>
void with_layout(const vk::raii::CommandBuffer& buffer, const HostImage& image, vk::ImageLayout layout,
                 const Copy& copy) {
  const auto change = [&](vk::ImageLayout from, vk::ImageLayout to) {
    const vk::ImageMemoryBarrier barrier{.srcAccessMask = vk::AccessFlagBits::eMemoryWrite,
                                         .dstAccessMask = any_access,
                                         .oldLayout = from,
                                         .newLayout = to,
                                         .srcQueueFamilyIndex = vk::QueueFamilyIgnored,
                                         .dstQueueFamilyIndex = vk::QueueFamilyIgnored,
                                         .image = image.image,
                                         .subresourceRange = {.aspectMask = color, .levelCount = 1, .layerCount = 1}};
    buffer.pipelineBarrier(all_commands, all_commands, {}, {}, {}, barrier);
  };
  change(static_cast<vk::ImageLayout>(image.layout_before), layout);
  copy(layout);
  change(layout, static_cast<vk::ImageLayout>(image.layout_after));
}

vk::BufferImageCopy region_of(const Range& range, const HostImage& image) {
  return {.bufferOffset = range.offset,
          .imageSubresource = {.aspectMask = color, .layerCount = 1},
          .imageExtent = {image.extent.width, image.extent.height, 1}};
}

}  // namespace

HostCommands::HostCommands(const Device& device) : commands_(device) {
  Commands::State& state = *commands_.state_;
  state.secondary = true;
  state.buffer =
      attempt("create a command buffer", [&] { return begin(*state.pools, vk::CommandBufferLevel::eSecondary); });
  commands_.wait_for_all();
}

HostCommands::~HostCommands() {
  if (!submitted_) return;
  const Commands::State& state = *commands_.state_;
  try {
    state.context.device.resetFences(*state.pools->fence);
    state.context.submit({}, state.pools->fence);
    state.pools->wait_for_fence();
  } catch (const std::exception&) {
    // On a lost device nothing is pending any more.
    return;
  }
}

void HostCommands::copy(const HostBuffer& from, const Range& to) {
  if (to.size == 0) return;
  commands_.state_->transfer(to, nullptr);
  commands_.state_->buffer.copyBuffer(from.buffer, to.buffer->handle(),
                                      vk::BufferCopy{from.offset, to.offset, to.size});
}

void HostCommands::copy(const Range& from, const HostBuffer& to) {
  if (from.size == 0) return;
  commands_.state_->transfer(from, nullptr);
  commands_.state_->buffer.copyBuffer(from.buffer->handle(), to.buffer,
                                      vk::BufferCopy{from.offset, to.offset, from.size});
}

void HostCommands::copy(const HostImage& from, const Range& to) {
  const vk::raii::CommandBuffer& buffer = commands_.state_->buffer;
  commands_.state_->transfer(to, nullptr);
  with_layout(buffer, from, vk::ImageLayout::eTransferSrcOptimal, [&](vk::ImageLayout layout) {
    if (to.size > 0) buffer.copyImageToBuffer(from.image, layout, to.buffer->handle(), region_of(to, from));
  });
}

void HostCommands::copy(const Range& from, const HostImage& to) {
  const vk::raii::CommandBuffer& buffer = commands_.state_->buffer;
  commands_.state_->transfer(from, nullptr);
  with_layout(buffer, to, vk::ImageLayout::eTransferDstOptimal, [&](vk::ImageLayout layout) {
    buffer.copyBufferToImage(from.buffer->handle(), to.image, layout, region_of(from, to));
  });
}

// The secondary command buffer is the first of the ended ones, and a primary that executes it the second.
void HostCommands::finish() {
  Commands::State& state = *commands_.state_;
  commands_.wait_for_all();
  commands_.finish();
  attempt("end a recording", [&] {
    vk::raii::CommandBuffer primary = begin(*state.pools, vk::CommandBufferLevel::ePrimary);
    execute_in(*primary);
    primary.end();
    state.ended.push_back(std::move(primary));
  });
}

void HostCommands::execute_in(VkCommandBuffer primary) const {
  const Commands::State& state = *commands_.state_;
  VkCommandBuffer secondary = *state.ended.front();
  state.context.device.getDispatcher()->vkCmdExecuteCommands(primary, 1, &secondary);
}

void HostCommands::submit(std::span<const TimelinePoint> waits, std::span<const TimelinePoint> signals) {
  struct Points {
    std::vector<vk::Semaphore> semaphores;
    std::vector<std::uint64_t> values;
  };
  const auto listed = [](std::span<const TimelinePoint> given) {
    Points points;
    for (const TimelinePoint& point : given) {
      points.semaphores.emplace_back(point.semaphore);
      points.values.push_back(point.value);
    }
    return points;
  };
  const Points before = listed(waits);
  const Points after = listed(signals);
  const std::vector<vk::PipelineStageFlags> stages(waits.size(), all_commands);
  const auto values =
      vk::TimelineSemaphoreSubmitInfo{}.setWaitSemaphoreValues(before.values).setSignalSemaphoreValues(after.values);
  const auto work = vk::SubmitInfo{.pNext = waits.empty() && signals.empty() ? nullptr : &values}
                        .setWaitSemaphores(before.semaphores)
                        .setWaitDstStageMask(stages)
                        .setCommandBuffers(*commands_.state_->ended.back())
                        .setSignalSemaphores(after.semaphores);
  attempt("run on the device", [&] { commands_.state_->context.submit(work, nullptr); });
  submitted_ = true;
}

}  // namespace hekla::vulkan
