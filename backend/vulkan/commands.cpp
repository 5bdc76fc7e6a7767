#include "backend/vulkan/commands.hpp"

#include <algorithm>
#include <chrono>
#include <limits>
#include <set>

#include "backend/base/arithmetic.hpp"
#include "backend/vulkan/pipeline.hpp"

namespace hekla::vulkan {
namespace {

using Access = vk::AccessFlagBits;
using Stage = vk::PipelineStageFlagBits;

constexpr std::uint32_t sets_per_pool = 128;
constexpr std::uint32_t buffers_per_pool = 1024;
constexpr std::uint64_t parameter_block_bytes = 16384;

// Blocking on a fence costs some 30 microseconds more than polling it, which only short runs notice.
constexpr auto polling_time = std::chrono::milliseconds(3);

vk::AccessFlags accesses_of(vk::PipelineStageFlags stages, bool reads) {
  vk::AccessFlags accesses;
  if (stages & Stage::eComputeShader) accesses |= reads ? Access::eShaderRead : Access::eShaderWrite;
  if (stages & Stage::eTransfer) accesses |= reads ? Access::eTransferRead : Access::eTransferWrite;
  if (stages & Stage::eHost && reads) accesses |= Access::eHostRead;
  return accesses;
}

}  // namespace

struct Commands::State {
  Device device;
  Context& context;
  std::set<std::shared_ptr<const void>> used;
  vk::raii::CommandPool pool{nullptr};
  vk::raii::CommandBuffer buffer{nullptr};
  vk::raii::Fence fence{nullptr};
  vk::raii::QueryPool queries{nullptr};
  std::vector<vk::raii::DescriptorPool> descriptor_pools;
  std::uint32_t free_sets = 0;
  std::size_t free_buffers = 0;
  Range free_parameters;
  std::uint32_t timestamps = 0;
  bool recording = true;

  // A barrier is recorded only when the next command shows which stage has to wait: a barrier that names the
  // transfer stage between two dispatches is slower on some drivers.
  vk::PipelineStageFlags stages_since_barrier = Stage::eComputeShader | Stage::eTransfer;
  vk::PipelineStageFlags unseen_by_compute;
  vk::PipelineStageFlags unseen_by_transfer;

  void wait(vk::PipelineStageFlags earlier, vk::PipelineStageFlags later) const {
    const vk::MemoryBarrier memory{.srcAccessMask = accesses_of(earlier, false),
                                   .dstAccessMask = accesses_of(later, true) | accesses_of(later, false)};
    buffer.pipelineBarrier(earlier, later, {}, memory, {}, {});
  }

  void enter(Stage stage) {
    vk::PipelineStageFlags& unseen = stage == Stage::eTransfer ? unseen_by_transfer : unseen_by_compute;
    if (unseen) wait(unseen, stage);
    unseen = {};
    stages_since_barrier |= stage;
  }

  vk::DescriptorSet make_set(vk::DescriptorSetLayout layout, vk::DescriptorType type, std::span<const Range> ranges) {
    if (free_sets == 0 || free_buffers < ranges.size()) {
      const std::array sizes{vk::DescriptorPoolSize{vk::DescriptorType::eStorageBuffer, buffers_per_pool},
                             vk::DescriptorPoolSize{vk::DescriptorType::eUniformBuffer, sets_per_pool}};
      descriptor_pools.push_back(context.device.createDescriptorPool(
          vk::DescriptorPoolCreateInfo{.maxSets = sets_per_pool}.setPoolSizes(sizes)));
      free_sets = sets_per_pool;
      free_buffers = buffers_per_pool;
    }
    --free_sets;
    free_buffers -= ranges.size();
    // Released, because sets go with their pool.
    const vk::DescriptorSet set =
        context.device
            .allocateDescriptorSets(
                {.descriptorPool = descriptor_pools.back(), .descriptorSetCount = 1, .pSetLayouts = &layout})[0]
            .release();
    std::vector<vk::DescriptorBufferInfo> infos;
    for (const Range& range : ranges) {
      used.insert(range.buffer);
      infos.push_back({.buffer = range.buffer->handle(), .offset = range.offset, .range = range.size});
    }
    context.device.updateDescriptorSets(
        vk::WriteDescriptorSet{.dstSet = set, .descriptorType = type}.setBufferInfo(infos), {});
    return set;
  }

  Range hold_parameters(std::span<const std::byte> bytes) {
    const auto size = round_up<std::uint64_t>(bytes.size(), binding_alignment);
    if (size > parameter_block_bytes) fail("a kernel has {} bytes of parameters, which is too many", bytes.size());
    if (free_parameters.size < size) free_parameters = allocate(device, parameter_block_bytes, Memory::parameters);
    Range held = free_parameters.part(0, size);
    free_parameters = free_parameters.part(size, free_parameters.size - size);
    std::ranges::copy(bytes, held.mapped().begin());
    return held;
  }

  void wait_for_fence() const {
    // Polling would take a core from a device that is the CPU.
    if (context.info.kind != DeviceKind::cpu) {
      const auto end = std::chrono::steady_clock::now() + polling_time;
      while (std::chrono::steady_clock::now() < end) {
        if (fence.getStatus() == vk::Result::eSuccess) return;
      }
    }
    const vk::Result result = context.device.waitForFences(*fence, vk::True, std::numeric_limits<std::uint64_t>::max());
    if (result != vk::Result::eSuccess) fail("the device did not finish: {}", vk::to_string(result));
  }
};

Commands::Commands(const Device& device, std::uint32_t most_timestamps)
    : state_(std::make_unique<State>(device, *device.context())) {
  const Context& context = state_->context;
  attempt("create a command buffer", [&] {
    state_->pool = context.device.createCommandPool({.queueFamilyIndex = context.queue_family});
    state_->buffer =
        std::move(context.device.allocateCommandBuffers({.commandPool = state_->pool, .commandBufferCount = 1})[0]);
    state_->fence = context.device.createFence({});
    state_->buffer.begin({});
    if (most_timestamps > 0 && context.timestamp_bits > 0) {
      state_->queries =
          context.device.createQueryPool({.queryType = vk::QueryType::eTimestamp, .queryCount = most_timestamps});
      state_->buffer.resetQueryPool(state_->queries, 0, most_timestamps);
    }
  });
  barrier();
}

Commands::~Commands() = default;

void Commands::dispatch(const std::shared_ptr<const Pipeline>& pipeline, std::span<const Range> buffers,
                        std::span<const std::uint32_t> parameters, std::array<std::uint32_t, 3> workgroups) {
  const Layout& layout = *pipeline->layout;
  const vk::raii::CommandBuffer& buffer = state_->buffer;
  std::vector<vk::DescriptorSet> sets;
  attempt("record a dispatch", [&] {
    sets.push_back(state_->make_set(layout.buffers, vk::DescriptorType::eStorageBuffer, buffers));
    if (*layout.parameters) {
      const std::array held{state_->hold_parameters(std::as_bytes(parameters))};
      sets.push_back(state_->make_set(layout.parameters, vk::DescriptorType::eUniformBuffer, held));
    }
  });
  state_->used.insert(pipeline);
  state_->enter(Stage::eComputeShader);
  buffer.bindPipeline(vk::PipelineBindPoint::eCompute, pipeline->handle);
  buffer.bindDescriptorSets(vk::PipelineBindPoint::eCompute, layout.handle, 0, sets, {});
  if (!*layout.parameters) {
    buffer.pushConstants<std::uint32_t>(layout.handle, vk::ShaderStageFlagBits::eCompute, 0, parameters);
  }
  buffer.dispatch(workgroups[0], workgroups[1], workgroups[2]);
}

void Commands::copy(const Range& from, const Range& to) {
  if (from.size == 0) return;
  state_->used.insert({from.buffer, to.buffer});
  state_->enter(Stage::eTransfer);
  state_->buffer.copyBuffer(from.buffer->handle(), to.buffer->handle(),
                            vk::BufferCopy{.srcOffset = from.offset, .dstOffset = to.offset, .size = from.size});
}

void Commands::barrier() {
  state_->unseen_by_compute |= state_->stages_since_barrier;
  state_->unseen_by_transfer |= state_->stages_since_barrier;
  state_->stages_since_barrier = {};
}

void Commands::timestamp() {
  if (*state_->queries) state_->buffer.writeTimestamp(Stage::eBottomOfPipe, state_->queries, state_->timestamps++);
}

void Commands::run() {
  Context& context = state_->context;
  attempt("run on the device", [&] {
    if (state_->recording) {
      state_->wait(Stage::eComputeShader | Stage::eTransfer, Stage::eHost);
      state_->buffer.end();
      state_->recording = false;
    }
    context.device.resetFences(*state_->fence);
    {
      const std::scoped_lock lock(context.queue_mutex);
      context.queue.submit(vk::SubmitInfo{}.setCommandBuffers(*state_->buffer), state_->fence);
    }
    state_->wait_for_fence();
  });
  if (context.validate) context.findings.throw_any();
}

std::vector<double> Commands::timestamps() const {
  const std::uint32_t count = state_->timestamps;
  if (count == 0) return {};
  const std::vector<std::uint64_t> ticks = attempt("read timestamps", [&] {
    return state_->queries
        .getResults<std::uint64_t>(0, count, count * sizeof(std::uint64_t), sizeof(std::uint64_t),
                                   vk::QueryResultFlagBits::e64 | vk::QueryResultFlagBits::eWait)
        .value;
  });
  const std::uint64_t mask = std::numeric_limits<std::uint64_t>::max() >> (64 - state_->context.timestamp_bits);
  const double period = 1e-9 * state_->context.properties.limits.timestampPeriod;
  std::vector<double> seconds(count);
  std::ranges::transform(ticks, seconds.begin(),
                         [&](std::uint64_t tick) { return period * static_cast<double>((tick - ticks[0]) & mask); });
  return seconds;
}

}  // namespace hekla::vulkan
