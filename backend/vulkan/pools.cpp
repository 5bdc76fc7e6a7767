#include "backend/vulkan/pools.hpp"

#include <chrono>
#include <limits>

#include "backend/base/arithmetic.hpp"
#include "backend/base/formatted.hpp"
#include "backend/vulkan/commands.hpp"
#include "backend/vulkan/lavapipe.hpp"

namespace hekla::vulkan {
namespace {

constexpr std::size_t most_doublings = 4;
constexpr std::uint32_t queries_per_pool = 256;
// The least that a device allows a uniform buffer.
constexpr std::uint64_t parameter_block_bytes = 16384;

// Blocking on a fence costs some 30 microseconds more than polling it, which only short runs notice.
constexpr auto polling_time = std::chrono::milliseconds(10);

// Lavapipe maps memory for each set, and crashes once the process has the 65,530 mappings that Linux usually allows.
constexpr std::size_t most_mapped_sets = 50'000;
std::atomic<std::size_t> mapped_sets = 0;

void count_mapped_sets(std::size_t count) {
  if (mapped_sets.fetch_add(count) + count <= most_mapped_sets) return;
  mapped_sets -= count;
  throw Error(formatted("lavapipe can hold {} descriptor sets in a process, and the open sessions need more: one for "
                        "each dispatch with operands of its own",
                        most_mapped_sets),
              Cause::out_of_memory);
}

}  // namespace

SetStock::~SetStock() { mapped_sets -= mapped_; }

vk::DescriptorSet SetStock::take() {
  if (free_.empty()) {
    Context& context = *layout_->context;
    const std::uint32_t batch = context.descriptor_batch << std::min(pools_.size(), most_doublings);
    if (is_lavapipe(context.info)) {
      count_mapped_sets(batch);
      mapped_ += batch;
    }
    std::vector<vk::DescriptorPoolSize> sizes;
    for (const auto& [binding, kind] : layout_->kinds) sizes.push_back({descriptor_type(kind), batch});
    pools_.push_back(context.create<vk::raii::DescriptorPool>(
        vk::DescriptorPoolCreateInfo{.maxSets = batch}.setPoolSizes(sizes), formatted("{} sets", batch)));
    ++context.allocations;
    // With room for all, giving one back cannot fail.
    free_.reserve(made_ += batch);
    const std::vector<vk::DescriptorSetLayout> layouts(batch, layout_->handle);
    const auto info = vk::DescriptorSetAllocateInfo{.descriptorPool = pools_.back()}.setSetLayouts(layouts);
    // Released, because sets go with their pool.
    for (vk::raii::DescriptorSet& set : context.device.allocateDescriptorSets(info)) free_.push_back(set.release());
  }
  const vk::DescriptorSet set = free_.back();
  free_.pop_back();
  return set;
}

vk::raii::CommandBuffer Pools::take_command_buffer(const std::string& name) const {
  vk::raii::CommandBuffer buffer =
      std::move(context.device.allocateCommandBuffers({.commandPool = commands, .commandBufferCount = 1})[0]);
  context.give_name(*buffer, name);
  buffer.begin({});
  return buffer;
}

std::uint32_t Pools::take_queries(std::uint32_t count) {
  if (free_queries < count) {
    const std::uint32_t size = std::max(count, queries_per_pool);
    queries = std::make_shared<const vk::raii::QueryPool>(context.create<vk::raii::QueryPool>(
        vk::QueryPoolCreateInfo{.queryType = vk::QueryType::eTimestamp, .queryCount = size}, "timestamps"));
    ++context.allocations;
    free_queries = size;
  }
  return free_queries -= count;
}

Range Pools::hold_parameters(std::span<const std::byte> bytes) {
  const auto size = round_up<std::uint64_t>(bytes.size(), binding_alignment);
  if (size > parameter_block_bytes)
    fail("{} bytes of parameters are more than {}", bytes.size(), parameter_block_bytes);
  if (free_parameters.size < size) {
    free_parameters = allocate(device, parameter_block_bytes, Memory::parameters, "parameters");
  }
  Range held = free_parameters.part(0, size);
  free_parameters = free_parameters.part(size, free_parameters.size - size);
  std::ranges::copy(bytes, held.mapped().begin());
  return held;
}

void Pools::wait_for_fence() const {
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

std::shared_ptr<Pools> make_pools(const Device& device) {
  auto pools = std::make_shared<Pools>(device, *device.context());
  Context& context = pools->context;
  attempt("create a command pool", [&] {
    pools->commands = context.create<vk::raii::CommandPool>(
        vk::CommandPoolCreateInfo{.queueFamilyIndex = context.queue_family}, "commands");
    pools->fence = context.create<vk::raii::Fence>(vk::FenceCreateInfo{}, "end of a run");
  });
  ++context.allocations;
  return pools;
}

}  // namespace hekla::vulkan
