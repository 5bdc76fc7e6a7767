#include "hekla/device_memory.hpp"

#include "backend/base/formatted.hpp"
#include "backend/base/parallel.hpp"
#include "runtime/inputs.hpp"
#include "runtime/session_parts.hpp"

namespace hekla {
namespace {

const vulkan::Device& vulkan_device(const Device& device) {
  const std::optional<Gpu>& gpu = DeviceAccess::gpu(device);
  if (!gpu) fail("the reference has no device memory");
  return gpu->device;
}

/// The host writes `Memory::parameters` in place, as it does a run's inputs of up to 2 MiB.
vulkan::Memory memory_for(std::uint64_t bytes) {
  if (bytes <= 32 << 10) return vulkan::Memory::host;
  return bytes <= 2 << 20 ? vulkan::Memory::parameters : vulkan::Memory::device;
}

}  // namespace

struct DeviceMemory::Parts {
  Device device;
  vulkan::Memory memory;
  vulkan::Range range;

  /// Throws unless the memory is so large.
  void expect(std::uint64_t bytes) const {
    vulkan_device(device);
    if (bytes != range.size) fail("there are {} bytes, and the device memory has {}", bytes, range.size);
  }

  /// Likewise, and unless it is a session's own device's.
  void expect(const Gpu& gpu, DataType type, std::span<const std::int64_t> shape) const {
    if (vulkan_device(device).context() != gpu.device.context()) fail("its memory is on another device");
    expect(size_of(type, element_count(shape)));
  }

  [[nodiscard]] vulkan::Range staging() const {
    return allocate(vulkan_device(device), range.size, vulkan::Memory::host, "staging");
  }

  void copy(const vulkan::Range& from, const vulkan::Range& to) const {
    SharedPools& shared = DeviceAccess::copy_pools(device);
    const std::scoped_lock lock(shared.mutex);
    if (!shared.pools) shared.pools = make_pools(vulkan_device(device));
    vulkan::Commands commands(shared.pools);
    commands.copy(from, to);
    commands.run();
  }
};

DeviceMemory::DeviceMemory(const Device& device, std::uint64_t bytes)
    : parts_(std::make_shared<const Parts>(
          device, memory_for(bytes), allocate(vulkan_device(device), bytes, memory_for(bytes), "device memory"))) {}

std::uint64_t DeviceMemory::size() const { return parts_->range.size; }

DeviceMemory DeviceMemory::part(std::uint64_t offset, std::uint64_t bytes) const {
  if (offset > size() || bytes > size() - offset)
    fail("{} bytes from {} on are outside device memory of {}", bytes, offset, size());
  DeviceMemory other = *this;
  other.parts_ = std::make_shared<const Parts>(parts_->device, parts_->memory, parts_->range.part(offset, bytes));
  return other;
}

void DeviceMemory::write(std::span<const std::byte> bytes) const {
  parts_->expect(bytes.size());
  const bool in_place = parts_->memory != vulkan::Memory::device;
  const vulkan::Range mapped = in_place ? parts_->range : parts_->staging();
  copy_bytes(bytes, mapped.mapped().data());
  if (!in_place) parts_->copy(mapped, parts_->range);
}

void DeviceMemory::read(std::span<std::byte> bytes) const {
  parts_->expect(bytes.size());
  const bool in_place = parts_->memory == vulkan::Memory::host;
  const vulkan::Range mapped = in_place ? parts_->range : parts_->staging();
  if (!in_place) parts_->copy(parts_->range, mapped);
  copy_bytes(mapped.mapped(), bytes.data());
}

void DeviceMemory::copy_to(const DeviceMemory& other) const {
  other.parts_->expect(size());
  if (parts_->memory != vulkan::Memory::host &&
      vulkan_device(parts_->device).context() == vulkan_device(other.parts_->device).context()) {
    parts_->copy(parts_->range, other.parts_->range);
    return;
  }
  std::vector<std::byte> bytes(size());
  read(bytes);
  other.write(bytes);
}

void Session::run_resident(const ResidentTensors& inputs, const OutputPlacer& place, const std::stop_token& stop) {
  const auto lock = parts_->lock();
  if (!parts_->context || !parts_->links.empty())
    fail("a run in device memory needs a Vulkan device, and a session without bound outputs");
  Context& context = parts_->context.value();
  const Gpu& gpu = context.model()->gpu();
  const Graph& graph = *parts_->graph_for([&](const std::string& name) { return inputs.contains(name); });
  context.use(graph);
  for (const auto& entry : inputs) index_of(entry.first, graph.inputs, "input");

  Residents residents;
  std::vector<Tensor> given(graph.inputs.size());
  for (std::size_t index = 0; index < given.size(); ++index) {
    const TensorInfo& declared = graph.inputs[index];
    const auto found = inputs.find(declared.name);
    if (found == inputs.end()) fail("input \"{}\" is missing", declared.name);
    const ResidentTensor& x = found->second;
    const DeviceMemory::Parts& memory = *x.memory.parts_;
    check_shape(declared, x.shape);
    in_context(formatted("input \"{}\"", declared.name), [&] {
      if (x.type != declared.type) fail("it is {}, and the model takes {}", name_of(x.type), name_of(declared.type));
      memory.expect(gpu, x.type, x.shape);
    });
    if (memory.memory == vulkan::Memory::host) {
      given[index] = Tensor(x.type, x.shape, memory.range.mapped());
    } else {
      residents.inputs[index] = {x.type, x.shape, memory.range};
    }
  }

  std::map<std::size_t, DeviceMemory> placed;
  std::vector<bool> copied(graph.outputs.size());
  const auto memory_of = [&](std::size_t output, DataType type, const Shape& shape) -> const DeviceMemory& {
    if (!placed.contains(output)) placed.emplace(output, place(output, type, shape));
    in_context(formatted("output \"{}\"", graph.outputs[output].name),
               [&] { placed.at(output).parts_->expect(gpu, type, shape); });
    return placed.at(output);
  };
  residents.place_output = [&](std::size_t output, DataType type, const Shape& shape) -> std::optional<vulkan::Range> {
    const DataType declared = graph.outputs[output].type;
    if (declared != type && declared != DataType::undefined) return std::nullopt;
    const DeviceMemory::Parts& memory = *memory_of(output, type, shape).parts_;
    copied[output] = memory.memory != vulkan::Memory::host;
    return copied[output] ? std::optional(memory.range) : std::nullopt;
  };
  const std::vector<Tensor> results = context.run(given, stop, {}, std::move(residents));
  for (std::size_t output = 0; output < results.size(); ++output) {
    if (copied[output]) continue;
    const Tensor y = with_declared_type(graph.outputs[output], results[output], "output");
    memory_of(output, y.type(), y.shape()).write(y.bytes());
  }
}

}  // namespace hekla
