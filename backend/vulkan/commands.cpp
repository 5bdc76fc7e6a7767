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

constexpr std::uint32_t sets_per_pool = 1024;
constexpr std::uint32_t buffers_per_pool = 6144;
constexpr std::uint32_t queries_per_pool = 256;
constexpr std::uint64_t parameter_block_bytes = 16384;

// Blocking on a fence costs some 30 microseconds more than polling it, which only short runs notice.
constexpr auto polling_time = std::chrono::milliseconds(10);

vk::AccessFlags accesses_of(vk::PipelineStageFlags stages, bool reads) {
  vk::AccessFlags accesses;
  if (stages & Stage::eComputeShader) accesses |= reads ? Access::eShaderRead : Access::eShaderWrite;
  if (stages & Stage::eTransfer) accesses |= reads ? Access::eTransferRead : Access::eTransferWrite;
  if (stages & Stage::eHost && reads) accesses |= Access::eHostRead;
  return accesses;
}

}  // namespace

// Descriptors, queries and parameters are handed out in order, and a pool of them goes with its last user.
struct Pools {
  Device device;
  Context& context;
  vk::raii::CommandPool commands{nullptr};
  vk::raii::Fence fence{nullptr};
  std::shared_ptr<const vk::raii::DescriptorPool> descriptors;
  std::uint32_t free_sets = 0;
  std::size_t free_buffers = 0;
  std::shared_ptr<const vk::raii::QueryPool> queries;
  std::uint32_t free_queries = 0;
  Range free_parameters;

  /// The set is a part of `descriptors`.
  vk::DescriptorSet take_set(vk::DescriptorSetLayout layout, std::size_t buffers) {
    if (free_sets == 0 || free_buffers < buffers) {
      const std::array sizes{vk::DescriptorPoolSize{vk::DescriptorType::eStorageBuffer, buffers_per_pool},
                             vk::DescriptorPoolSize{vk::DescriptorType::eUniformBuffer, sets_per_pool}};
      descriptors = std::make_shared<const vk::raii::DescriptorPool>(
          context.device, vk::DescriptorPoolCreateInfo{.maxSets = sets_per_pool}.setPoolSizes(sizes));
      ++context.allocations;
      free_sets = sets_per_pool;
      free_buffers = buffers_per_pool;
    }
    --free_sets;
    free_buffers -= buffers;
    // Released, because sets go with their pool.
    return context.device
        .allocateDescriptorSets({.descriptorPool = *descriptors, .descriptorSetCount = 1, .pSetLayouts = &layout})[0]
        .release();
  }

  /// The first of `count` in `queries`.
  std::uint32_t take_queries(std::uint32_t count) {
    if (free_queries < count) {
      const std::uint32_t size = std::max(count, queries_per_pool);
      queries = std::make_shared<const vk::raii::QueryPool>(
          context.device, vk::QueryPoolCreateInfo{.queryType = vk::QueryType::eTimestamp, .queryCount = size});
      ++context.allocations;
      free_queries = size;
    }
    return free_queries -= count;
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

Activity activity_of(const Device& device) {
  const Context& context = *device.context();
  return {.allocations = context.allocations,
          .descriptor_updates = context.descriptor_updates,
          .recordings = context.recordings};
}

std::shared_ptr<Pools> make_pools(const Device& device) {
  auto pools = std::make_shared<Pools>(device, *device.context());
  Context& context = pools->context;
  attempt("create a command pool", [&] {
    pools->commands = context.device.createCommandPool({.queueFamilyIndex = context.queue_family});
    pools->fence = context.device.createFence({});
  });
  ++context.allocations;
  return pools;
}

struct Commands::State {
  struct Prepared {
    const Pipeline* pipeline = nullptr;
    std::vector<vk::DescriptorSet> sets;
    std::vector<std::uint32_t> constants;
    std::array<std::uint32_t, 3> workgroups{};
  };

  std::shared_ptr<Pools> pools;
  Context& context;
  std::set<std::shared_ptr<const void>> used;
  std::shared_ptr<const vk::raii::QueryPool> queries;
  vk::raii::CommandBuffer buffer{nullptr};
  std::vector<Prepared> prepared;
  const Pipeline* bound = nullptr;
  std::uint32_t first_query = 0;
  std::uint32_t timestamps = 0;
  bool recording = true;

  // A barrier is recorded only when the next command shows which stage has to wait: a barrier that names the
  // transfer stage between two dispatches is slower on some drivers.
  vk::PipelineStageFlags stages_since_barrier;
  vk::PipelineStageFlags unseen_by_compute;
  vk::PipelineStageFlags unseen_by_transfer;
  vk::PipelineStageFlags unseen_by_host;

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
    unseen_by_host |= stage;
  }

  vk::DescriptorSet make_set(vk::DescriptorSetLayout layout, vk::DescriptorType type, std::span<const Range> ranges) {
    const vk::DescriptorSet set = pools->take_set(layout, ranges.size());
    used.insert(pools->descriptors);
    std::vector<vk::DescriptorBufferInfo> infos;
    for (const Range& range : ranges) {
      used.insert(range.buffer);
      infos.push_back({.buffer = range.buffer->handle(), .offset = range.offset, .range = range.size});
    }
    context.device.updateDescriptorSets(
        vk::WriteDescriptorSet{.dstSet = set, .descriptorType = type}.setBufferInfo(infos), {});
    ++context.descriptor_updates;
    return set;
  }
};

Commands::Commands(std::shared_ptr<Pools> pools, std::uint32_t most_timestamps) {
  Context& context = pools->context;
  state_ = std::make_unique<State>(std::move(pools), context);
  attempt("create a command buffer", [&] {
    state_->buffer = std::move(
        context.device.allocateCommandBuffers({.commandPool = state_->pools->commands, .commandBufferCount = 1})[0]);
    state_->buffer.begin({});
    if (most_timestamps > 0 && context.timestamp_bits > 0) {
      state_->first_query = state_->pools->take_queries(most_timestamps);
      state_->queries = state_->pools->queries;
      state_->buffer.resetQueryPool(*state_->queries, state_->first_query, most_timestamps);
    }
  });
  ++context.recordings;
}

Commands::~Commands() = default;

std::size_t Commands::dispatch(const std::shared_ptr<const Pipeline>& pipeline, std::span<const Range> buffers,
                               std::span<const std::uint32_t> parameters, std::array<std::uint32_t, 3> workgroups) {
  const Layout& layout = *pipeline->layout;
  State::Prepared prepared{.pipeline = pipeline.get(), .workgroups = workgroups};
  attempt("record a dispatch", [&] {
    prepared.sets.push_back(state_->make_set(layout.buffers, vk::DescriptorType::eStorageBuffer, buffers));
    if (*layout.parameters) {
      const std::array held{state_->pools->hold_parameters(std::as_bytes(parameters))};
      prepared.sets.push_back(state_->make_set(layout.parameters, vk::DescriptorType::eUniformBuffer, held));
    } else {
      prepared.constants.assign(parameters.begin(), parameters.end());
    }
  });
  state_->used.insert(pipeline);
  state_->prepared.push_back(std::move(prepared));
  repeat(state_->prepared.size() - 1);
  return state_->prepared.size() - 1;
}

void Commands::repeat(std::size_t dispatch) {
  const auto& [pipeline, sets, constants, workgroups] = state_->prepared[dispatch];
  const vk::raii::CommandBuffer& buffer = state_->buffer;
  const vk::PipelineLayout layout = pipeline->layout->handle;
  state_->enter(Stage::eComputeShader);
  if (state_->bound != pipeline) buffer.bindPipeline(vk::PipelineBindPoint::eCompute, pipeline->handle);
  state_->bound = pipeline;
  buffer.bindDescriptorSets(vk::PipelineBindPoint::eCompute, layout, 0, sets, {});
  if (!constants.empty()) buffer.pushConstants<std::uint32_t>(layout, vk::ShaderStageFlagBits::eCompute, 0, constants);
  buffer.dispatch(workgroups[0], workgroups[1], workgroups[2]);
}

void Commands::copy(const Range& from, const Range& to) {
  if (from.size == 0) return;
  state_->used.insert({from.buffer, to.buffer});
  state_->enter(Stage::eTransfer);
  state_->buffer.copyBuffer(from.buffer->handle(), to.buffer->handle(),
                            vk::BufferCopy{.srcOffset = from.offset, .dstOffset = to.offset, .size = from.size});
}

void Commands::clear(const Range& range) {
  if (range.size == 0) return;
  state_->used.insert(range.buffer);
  state_->enter(Stage::eTransfer);
  state_->buffer.fillBuffer(range.buffer->handle(), range.offset, range.size, 0);
}

void Commands::barrier() {
  state_->unseen_by_compute |= state_->stages_since_barrier;
  state_->unseen_by_transfer |= state_->stages_since_barrier;
  state_->stages_since_barrier = {};
}

void Commands::timestamp() {
  if (!state_->queries) return;
  state_->buffer.writeTimestamp(Stage::eBottomOfPipe, *state_->queries, state_->first_query + state_->timestamps++);
}

void Commands::run() {
  Context& context = state_->context;
  attempt("run on the device", [&] {
    if (state_->recording) {
      if (state_->unseen_by_host) state_->wait(state_->unseen_by_host, Stage::eHost);
      state_->buffer.end();
      state_->prepared = std::vector<State::Prepared>();
      state_->recording = false;
    }
    context.device.resetFences(*state_->pools->fence);
    {
      const std::scoped_lock lock(context.queue_mutex);
      context.queue.submit(vk::SubmitInfo{}.setCommandBuffers(*state_->buffer), state_->pools->fence);
    }
    state_->pools->wait_for_fence();
  });
  if (context.validate) context.findings.throw_any();
}

std::vector<double> Commands::timestamps() const {
  const std::uint32_t count = state_->timestamps;
  if (count == 0) return {};
  const std::vector<std::uint64_t> ticks = attempt("read timestamps", [&] {
    return state_->queries
        ->getResults<std::uint64_t>(state_->first_query, count, count * sizeof(std::uint64_t), sizeof(std::uint64_t),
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
