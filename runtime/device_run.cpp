#include "backend/base/formatted.hpp"
#include "backend/plan/lowering.hpp"
#include "backend/vulkan/host_commands.hpp"
#include "ops/raster/texels.hpp"
#include "runtime/inputs.hpp"
#include "runtime/session_parts.hpp"

namespace hekla {
namespace {

using HostResource = Resources::mapped_type;

TexelFormat format_of(const HostImage& image) {
  if (image.image == nullptr || image.extent.width == 0 || image.extent.height == 0) fail("its image is null or empty");
  switch (image.format) {
    case VK_FORMAT_R8_UNORM:
    case VK_FORMAT_R8_SRGB: return {DataType::uint8, 1};
    case VK_FORMAT_R8G8_UNORM:
    case VK_FORMAT_R8G8_SRGB: return {DataType::uint8, 2};
    case VK_FORMAT_R8G8B8A8_UNORM:
    case VK_FORMAT_R8G8B8A8_SRGB: return {DataType::uint8, 4};
    case VK_FORMAT_B8G8R8A8_UNORM:
    case VK_FORMAT_B8G8R8A8_SRGB: return {DataType::uint8, 4, true};
    case VK_FORMAT_R16_SFLOAT: return {DataType::float16, 1};
    case VK_FORMAT_R16G16_SFLOAT: return {DataType::float16, 2};
    case VK_FORMAT_R16G16B16A16_SFLOAT: return {DataType::float16, 4};
    case VK_FORMAT_R32_SFLOAT: return {DataType::float32, 1};
    case VK_FORMAT_R32G32_SFLOAT: return {DataType::float32, 2};
    case VK_FORMAT_R32G32B32A32_SFLOAT: return {DataType::float32, 4};
    default: fail("its image has VkFormat {}, which Hekla cannot convert", static_cast<int>(image.format));
  }
}

void check_layouts(const HostImage& image, bool is_read) {
  if (is_read && image.layout_before == VK_IMAGE_LAYOUT_UNDEFINED) {
    fail("its image's layout_before is undefined, which lets the driver discard the texels");
  }
  if (image.layout_after == VK_IMAGE_LAYOUT_UNDEFINED || image.layout_after == VK_IMAGE_LAYOUT_PREINITIALIZED) {
    fail("its image's layout_after cannot be undefined or preinitialized");
  }
}

void check_buffer(const HostBuffer& buffer, DataType type) {
  if (buffer.buffer == nullptr) fail("its buffer is null");
  if (buffer.type != type && !(is_float(buffer.type) && is_float(type))) {
    fail("it is {}, and its buffer {}", name_of(type), name_of(buffer.type));
  }
}

Value read(Builder& b, const HostResource& resource, const TensorInfo& declared, Precision precision) {
  if (const auto* const tensor = std::get_if<Tensor>(&resource))
    return b.constant(accept_input(declared, *tensor, precision));
  Value x = in_context(formatted("input \"{}\"", declared.name), [&] {
    if (const auto* const buffer = std::get_if<HostBuffer>(&resource)) {
      check_buffer(*buffer, declared.type);
      return b.cast(b.program().add_input(buffer->type, buffer->shape), declared.type);
    }
    const auto& image = std::get<HostImage>(resource);
    check_layouts(image, true);
    const TexelFormat format = format_of(image);
    const Shape shape{image.extent.height, image.extent.width, format.channels};
    return from_texels(b, b.program().add_input(format.type, shape), format, declared);
  });
  check_shape(declared, Shape(x.shape));
  return x;
}

Value written(Builder& b, const Value& y, const HostResource& resource) {
  if (const auto* const image = std::get_if<HostImage>(&resource)) {
    check_layouts(*image, false);
    return to_texels(b, y, format_of(*image), image->extent.height, image->extent.width);
  }
  const auto* const buffer = std::get_if<HostBuffer>(&resource);
  if (buffer == nullptr) fail("it needs a buffer or an image");
  check_buffer(*buffer, y.type);
  if (y.shape != buffer->shape)
    fail("it has shape {}, and its buffer {}", to_string(y.shape), to_string(buffer->shape));
  return b.cast(y, buffer->type);
}

/// Lowers a graph between resources. The program's inputs are the returned ones, and its outputs are `outputs`.
std::vector<const HostResource*> lower_between(Program& program, const Graph& graph, const Registry& registry,
                                               Precision precision, const Resources& inputs, const Resources& outputs) {
  Lowering lowering(program);
  Wirings wirings;
  Builder b(lowering);
  lowering.ask = [](const Value& /*x*/) -> Tensor {
    fail("a shape or a branch depends on data, which a run between the host's resources cannot wait for");
  };
  lowering.random_state = b.constant(RandomState().next());
  for (const auto& [name, resource] : inputs) index_of(name, graph.inputs, "input");
  Values given;
  std::vector<const HostResource*> sources;
  for (const TensorInfo& declared : graph.inputs) {
    const auto found = inputs.find(declared.name);
    if (found == inputs.end()) fail("input \"{}\" is missing", declared.name);
    given.push_back(read(b, found->second, declared, precision));
    sources.resize(program.inputs.size(), &found->second);
  }
  const Values results = lower(graph, given, registry, lowering, wirings);
  if (lowering.draws > 0) fail("the model draws random numbers, which would be the same in every execution");
  for (const auto& output : outputs) {
    const Value& y = results[index_of(output.first, graph.outputs, "output")];
    program.outputs.push_back(
        in_context(formatted("output \"{}\"", output.first), [&] { return written(b, y, output.second); }));
  }
  return sources;
}

}  // namespace

struct DeviceRun::Parts {
  explicit Parts(const vulkan::Device& device) : recording(device) {}

  void record(const Executable& executable, const vulkan::Device& device, std::span<const HostResource* const> sources,
              const Resources& outputs) {
    Workspace workspace(device, [](const vulkan::Buffer& /*buffer*/) {});
    const Plan& plan = executable.plan();
    Places places;
    workspace.reserve(plan, executable.transfers(), places);
    const auto range_of = [&](const Value& x) {
      if (!plan.arena_places.contains(x.tensor)) return vulkan::Range();
      return executable.locate(x.tensor, places).part(0, plan.encoding.tensors[x.tensor].bytes());
    };
    for (std::size_t index = 0; index < sources.size(); ++index) {
      const vulkan::Range range = range_of(plan.inputs[index]);
      const auto* const image = std::get_if<HostImage>(sources[index]);
      image == nullptr ? recording.copy(std::get<HostBuffer>(*sources[index]), range) : recording.copy(*image, range);
    }
    Recorder(executable, places, recording.commands()).dispatch_all();
    for (std::size_t index = 0; const auto& [name, resource] : outputs) {
      vulkan::Range range = range_of(plan.outputs[index]);
      if (const Tensor* const constant = executable.constant_output(index++)) {
        range = allocate(device, constant->bytes().size(), vulkan::Memory::parameters, "constant output");
        std::ranges::copy(constant->bytes(), range.mapped().begin());
      }
      const auto* const image = std::get_if<HostImage>(&resource);
      image == nullptr ? recording.copy(range, std::get<HostBuffer>(resource)) : recording.copy(range, *image);
    }
    recording.finish();
    error_flags = place_error_flags(executable, places);
  }

  Origin origin;
  std::vector<PlacedErrorFlag> error_flags;
  vulkan::HostCommands recording;
};

DeviceRun::DeviceRun(Session& session, const Resources& inputs, const Resources& outputs) {
  Session::Parts& own = *session.parts_;
  const auto lock = own.lock();
  if (!own.context) fail("the reference has no buffers or images");
  const Graph& graph = *own.graph_for([&](const std::string& name) { return inputs.contains(name); });
  CompiledModel& model = *own.context->model();
  Program program;
  program.fp32_nodes = model.fp32_nodes(graph);
  const vulkan::Device& device = model.gpu().device;
  parts_ = owned_by_process(new Parts(device));
  read_tensors(graph, [&] {
    const std::vector<const HostResource*> sources =
        lower_between(program, graph, model.registry(), own.shared->precision, inputs, outputs);
    parts_->record(*plan_on_device(model, program), device, sources, outputs);
  });
}

DeviceRun::DeviceRun(DeviceRun&&) noexcept = default;
DeviceRun& DeviceRun::operator=(DeviceRun&&) noexcept = default;
DeviceRun::~DeviceRun() = default;

void DeviceRun::submit(std::span<const TimelinePoint> waits, std::span<const TimelinePoint> signals) {
  parts_->origin.check();
  parts_->recording.submit(waits, signals);
}

void DeviceRun::record(VkCommandBuffer commands) const {
  parts_->origin.check();
  parts_->recording.execute_in(commands);
}

void DeviceRun::check() const {
  parts_->origin.check();
  check_error_flags(parts_->error_flags);
}

}  // namespace hekla
