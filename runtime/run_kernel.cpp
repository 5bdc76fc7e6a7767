#include <algorithm>
#include <cstring>

#include "backend/base/arithmetic.hpp"
#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "backend/execution/foreign_shader.hpp"
#include "backend/graph/types.hpp"
#include "backend/vulkan/commands.hpp"
#include "runtime/device_state.hpp"

namespace hekla {
namespace {

using vulkan::Number;
using vulkan::Resource;

vulkan::Format format_of(const Tensor& tensor, const vulkan::Port& port) {
  const Shape& shape = tensor.shape();
  const std::int64_t channels = shape.size() == 3 ? shape[2] : shape.size() == 2 ? 1 : 0;
  if (channels != 1 && channels != 2 && channels != 4) {
    fail("an image is height x width x 1, 2 or 4 channels, not {}", to_string(shape));
  }
  const DataType type = tensor.type();
  const bool with_sign = is_signed_integer(type);
  vulkan::Format format{.number = with_sign ? Number::signed_integer : Number::unsigned_integer,
                        .bits = static_cast<std::uint32_t>(bits_of(type)),
                        .channels = static_cast<std::uint32_t>(channels)};
  if (format.bits < 8 || format.bits > 32 || type == DataType::bfloat16 || is_minifloat(type))
    fail("no image format holds {}", name_of(type));
  if (is_float(type)) format.number = Number::real;
  if (!is_float(type) && port.number == Number::real && format.bits < 32) {
    format.number = with_sign ? Number::signed_fraction : Number::unsigned_fraction;
  } else if (format.number != port.number) {
    constexpr std::array readings{"floats", "signed integers", "unsigned integers"};
    fail("the shader takes an image of {}, not of {}", readings.at(static_cast<std::size_t>(port.number)),
         name_of(type));
  }
  if (!port.format.empty() && port.format != format.name()) {
    fail("the shader declares the format {}, and {} {} is {}", port.format, name_of(type), to_string(shape),
         format.name());
  }
  return format;
}

/// A binding's place on the device, which is still empty.
vulkan::Bound resource_for(const vulkan::Device& device, const vulkan::Port& port, const Tensor& tensor, bool linear) {
  const std::string name = "binding " + port.place.name();
  if (port.kind == Resource::sampler) fail("{} is a sampler, which takes no data", name);
  if (port.is_buffer())
    return {.place = port.place, .range = allocate(device, tensor.bytes().size(), vulkan::Memory::device, name)};
  return in_context(name, [&] {
    const vulkan::Format format = format_of(tensor, port);
    const bool stored = port.kind == Resource::storage_image;
    const vulkan::ImageUse use{.sampled = !stored, .filtered = !stored && linear, .stored = stored};
    const auto side = [&](std::size_t axis) { return std::min<std::int64_t>(tensor.shape()[axis], ~0U); };
    return vulkan::Bound{.place = port.place,
                         .image = make_image(device, side(1), side(0), format, use, name),
                         .sampler = port.kind == Resource::sampled_image ? make_sampler(device, linear) : nullptr};
  });
}

std::vector<std::uint32_t> push_words(const Tensor& push, std::uint64_t needed) {
  const std::size_t size = push.bytes().size();
  // NumPy's default types have 8 bytes, which is the likely cause of an excess.
  const std::uint64_t most = round_up(needed, size_of(push.type()) == 8 ? 8 : 16);
  if (size < needed || size > most) {
    fail("its push constants take {} bytes, but {} are given{}", needed, size,
         size == 0 ? "" : formatted(", as {}", name_of(push.type())));
  }
  std::vector<std::uint32_t> words(divide_up(needed, sizeof(std::uint32_t)));
  if (needed > 0) std::memcpy(words.data(), push.bytes().data(), needed);
  return words;
}

KernelResult run(const Gpu& gpu, const std::shared_ptr<const vulkan::Pipeline>& pipeline, const std::string& label,
                 const KernelCall& call) {
  const vulkan::Interface& interface = interface_of(*pipeline);
  const bool linear = call.filter == Filter::linear;
  const auto pools = make_pools(gpu.device);
  vulkan::Commands upload(pools);
  vulkan::Commands download(pools);
  KernelResult result;
  std::vector<vulkan::Bound> resources;
  for (const auto& [place, tensor] : call.bindings) {
    const vulkan::Place wanted{place.first, place.second};
    const auto port = std::ranges::find(interface.ports, wanted, &vulkan::Port::place);
    if (port == interface.ports.end()) fail("it has no binding {}", wanted.name());
    const vulkan::Bound& bound = resources.emplace_back(resource_for(gpu.device, *port, tensor, linear));
    const vulkan::Range staged = allocate(gpu.device, tensor.bytes().size(), vulkan::Memory::host, "staging");
    std::ranges::copy(tensor.bytes(), staged.mapped().begin());
    bound.image ? upload.copy(staged, bound.image) : upload.copy(staged, bound.range);
    if (!port->writable) continue;
    bound.image ? download.copy(bound.image, staged) : download.copy(bound.range, staged);
    result.written[place] = Tensor(tensor.type(), tensor.shape(), staged.mapped(), staged.buffer);
  }
  for (const vulkan::Port& port : interface.ports) {
    if (port.kind == Resource::sampler)
      resources.push_back({.place = port.place, .sampler = make_sampler(gpu.device, linear)});
  }

  vulkan::Commands work(pools, 2);
  work.timestamp();
  work.record(work.prepare(pipeline, std::move(resources), push_words(call.push, interface.parameter_bytes),
                           call.groups, label));
  work.timestamp();
  upload.run();
  const vulkan::HostTimes times = work.run();
  download.run();
  result.submit_seconds = times.submit;
  result.wait_seconds = times.wait;
  if (const std::vector<double> stamps = work.timestamps(); !stamps.empty()) result.device_seconds = stamps.back();
  return result;
}

}  // namespace

KernelResult run_kernel(const Device& device, const Shader& shader, const KernelCall& call) {
  const std::optional<Gpu>& gpu = DeviceAccess::gpu(device);
  if (!gpu) fail("a shader needs a Vulkan device, not the reference");
  vulkan::Shader wanted = foreign_shader(shader);
  wanted.push_constant_bytes = gpu->capabilities.push_constant_bytes;
  const auto pipeline = gpu->pipelines->get(std::array<const vulkan::Shader*, 1>{&wanted}, {})[0];
  return in_context(wanted.name, [&] { return run(*gpu, pipeline, wanted.name, call); });
}

}  // namespace hekla
