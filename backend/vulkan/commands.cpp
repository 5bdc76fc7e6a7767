#include "backend/vulkan/commands.hpp"

#include <algorithm>
#include <chrono>
#include <limits>
#include <set>

#include "backend/vulkan/command_state.hpp"
#include "backend/vulkan/descriptors.hpp"
#include "backend/vulkan/image_handles.hpp"

namespace hekla::vulkan {
namespace {

using Access = vk::AccessFlagBits;
using Clock = std::chrono::steady_clock;
using enum vk::PipelineStageFlagBits;

constexpr auto general = vk::ImageLayout::eGeneral;
// Below this, looking for an equal set costs more than it saves.
constexpr std::size_t most_unshared_sets = 4096;

vk::AccessFlags writes_of(vk::PipelineStageFlags stages) {
  vk::AccessFlags accesses;
  if (stages & eComputeShader) accesses |= Access::eShaderWrite;
  if (stages & eTransfer) accesses |= Access::eTransferWrite;
  if (stages & eAllGraphics) accesses |= Access::eColorAttachmentWrite | Access::eDepthStencilAttachmentWrite;
  return accesses;
}

vk::AccessFlags reads_of(vk::PipelineStageFlagBits stage) {
  if (stage == eComputeShader) return Access::eShaderRead;
  if (stage == eTransfer) return Access::eTransferRead;
  if (stage == eHost) return Access::eHostRead;
  return Access::eVertexAttributeRead | Access::eColorAttachmentRead | Access::eDepthStencilAttachmentRead;
}

vk::BufferImageCopy region_of(const Range& range, const Image& image) {
  return {.bufferOffset = range.offset,
          .imageSubresource = {.aspectMask = image.whole.aspectMask, .layerCount = 1},
          .imageExtent = {image.extent.width, image.extent.height, 1}};
}

void record_dispatch(const vk::raii::CommandBuffer& buffer, const Prepared& work) {
  const vk::PipelineLayout layout = work.pipeline->layout->handle;
  for (std::uint32_t set = 0; set < work.sets.size(); ++set) {
    if (work.sets[set]) buffer.bindDescriptorSets(vk::PipelineBindPoint::eCompute, layout, set, work.sets[set], {});
  }
  if (!work.constants.empty()) {
    buffer.pushConstants<std::uint32_t>(layout, vk::ShaderStageFlagBits::eCompute, 0, work.constants);
  }
  const auto [x, y, z] = work.workgroups;
  buffer.dispatch(x, y, z);
}

void record_drawing(const vk::raii::CommandBuffer& buffer, const Prepared& work) {
  const auto& [vertices, width, height, background] = work.canvas;
  const vk::Rect2D area{.extent = {width, height}};
  std::array<vk::ClearValue, 2> clears{};
  clears[0].color.float32 = background;
  clears[1].depthStencil.depth = 1;
  buffer.beginRenderPass(
      vk::RenderPassBeginInfo{.renderPass = work.pipeline->pass, .framebuffer = work.framebuffer, .renderArea = area}
          .setClearValues(clears),
      vk::SubpassContents::eInline);
  buffer.setViewport(
      0, vk::Viewport{.width = static_cast<float>(width), .height = static_cast<float>(height), .maxDepth = 1});
  buffer.setScissor(0, area);
  for (std::uint32_t index = 0; index < work.attributes.size(); ++index) {
    buffer.bindVertexBuffers(index, vk::Buffer(work.attributes[index].buffer->handle()), work.attributes[index].offset);
  }
  buffer.draw(vertices, 1, 0, 0);
  buffer.endRenderPass();
}

}  // namespace

Activity activity_of(const Device& device) {
  const Context& context = *device.context();
  return {.allocations = context.allocations,
          .descriptor_updates = context.descriptor_updates,
          .recordings = context.recordings};
}

void Commands::State::enter(vk::PipelineStageFlagBits stage) {
  if (const vk::PipelineStageFlags earlier = std::exchange(unseen[stage], {})) {
    const vk::MemoryBarrier memory{.srcAccessMask = writes_of(earlier),
                                   .dstAccessMask = reads_of(stage) | writes_of(stage)};
    buffer.pipelineBarrier(earlier, stage, {}, memory, {}, {});
  }
  stages_since_barrier |= stage;
}

void Commands::State::hold(const Range& range) {
  used.insert(range.buffer);
  if (!range.buffer->is_coherent()) incoherent.insert(range.buffer.get());
}

void Commands::State::hold(std::span<const Bound> bindings) {
  for (const Bound& given : bindings) {
    if (given.range.buffer) hold(given.range);
    if (given.image) images.insert(given.image);
    if (given.sampler) used.insert(given.sampler);
  }
}

void Commands::State::transfer(const Range& range, const std::shared_ptr<const Image>& image) {
  hold(std::array{Bound{.range = range, .image = image}});
  enter(eTransfer);
}

vk::DescriptorSet Commands::State::take_set(const std::shared_ptr<const SetLayout>& layout) {
  if (layout->mask.none()) return nullptr;
  SetStock& stock = pools->stock(layout);
  return sets.emplace_back(&stock, stock.take()).second;
}

std::vector<vk::DescriptorSet> Commands::State::sets_for(const Layout& layout, std::span<const Bound> bindings) {
  std::vector<std::uint64_t> key;
  if (sets.size() >= most_unshared_sets) {
    key = key_of(layout, bindings);
    if (const auto found = shared_sets.find(key); found != shared_sets.end()) return found->second;
  }
  std::vector<vk::DescriptorSet> written;
  written.reserve(layout.sets.size());
  for (const auto& set : layout.sets) written.push_back(take_set(set));
  write_descriptors(layout, written, bindings);
  if (!key.empty()) shared_sets.emplace(std::move(key), written);
  return written;
}

void Commands::State::submit(std::span<const vk::CommandBuffer> commands) const {
  context.device.resetFences(*pools->fence);
  context.submit(vk::SubmitInfo{}.setCommandBuffers(commands), pools->fence);
}

void Commands::State::lay_out_new_images() const {
  std::vector<vk::ImageMemoryBarrier> transitions;
  for (const auto& image : images) {
    if (image->layout == general) continue;
    transitions.push_back({.dstAccessMask = Access::eMemoryRead | Access::eMemoryWrite,
                           .oldLayout = image->layout,
                           .newLayout = general,
                           .srcQueueFamilyIndex = vk::QueueFamilyIgnored,
                           .dstQueueFamilyIndex = vk::QueueFamilyIgnored,
                           .image = image->handle,
                           .subresourceRange = image->whole});
  }
  if (transitions.empty()) return;
  const vk::raii::CommandBuffer commands = pools->take_command_buffer("layouts of new images");
  commands.pipelineBarrier(eTopOfPipe, eAllCommands, {}, {}, {}, transitions);
  commands.end();
  submit(std::array{*commands});
  pools->wait_for_fence();
  for (const auto& image : images) image->layout = general;
}

Commands::Commands(std::shared_ptr<Pools> pools, std::uint32_t most_timestamps) {
  Context& context = pools->context;
  state_ = std::make_unique<State>(std::move(pools), context);
  attempt("create a command buffer", [&] {
    state_->buffer = state_->pools->take_command_buffer("recording");
    if (most_timestamps > 0 && context.timestamp_bits > 0) {
      state_->first_query = state_->pools->take_queries(most_timestamps);
      state_->queries = state_->pools->queries;
      state_->buffer.resetQueryPool(*state_->queries, state_->first_query, most_timestamps);
    }
  });
  ++context.recordings;
}

Commands::~Commands() {
  for (const auto& [stock, set] : state_->sets) stock->give_back(set);
}

std::size_t Commands::prepare(const std::shared_ptr<const Pipeline>& pipeline, std::vector<Bound> bindings,
                              std::span<const std::uint32_t> parameters, std::array<std::uint32_t, 3> workgroups,
                              const std::string& label) {
  check_bindings(*pipeline, bindings);
  const auto& most = state_->context.properties.limits.maxComputeWorkGroupCount;
  if (!std::ranges::equal(workgroups, most, std::less_equal())) {
    fail("{},{},{} workgroups are more than the device's {},{},{}", workgroups[0], workgroups[1], workgroups[2],
         most[0], most[1], most[2]);
  }
  Prepared prepared{.pipeline = pipeline.get(), .label = label, .workgroups = workgroups};
  attempt("record a dispatch", [&] {
    if (pipeline->uniform_parameters) {
      prepared.uniform_parameters = state_->pools->hold_parameters(std::as_bytes(parameters));
      bindings.push_back({.place = {parameter_set, 0}, .range = prepared.uniform_parameters});
    } else {
      prepared.constants.assign(parameters.begin(), parameters.end());
    }
    prepared.sets = state_->sets_for(*pipeline->layout, bindings);
  });
  state_->hold(bindings);
  state_->used.insert(pipeline);
  state_->prepared.push_back(std::move(prepared));
  return state_->prepared.size() - 1;
}

std::size_t Commands::prepare(const std::shared_ptr<const Pipeline>& pipeline, std::span<const Bound> bindings,
                              const Canvas& canvas, const std::string& label) {
  if (state_->secondary) fail("a drawing cannot be part of a run between the host's resources");
  const auto depth = make_depth_image(pipeline->layout->context, {canvas.width, canvas.height});
  state_->images.insert(depth);
  state_->hold(bindings);
  state_->used.insert(pipeline);
  const std::array views{*bindings.back().image->view, *depth->view};
  const auto info =
      vk::FramebufferCreateInfo{
          .renderPass = pipeline->pass, .width = canvas.width, .height = canvas.height, .layers = 1}
          .setAttachments(views);
  state_->framebuffers.push_back(
      attempt("record a drawing", [&] { return state_->context.create<vk::raii::Framebuffer>(info, label); }));
  Prepared prepared{
      .pipeline = pipeline.get(), .label = label, .framebuffer = state_->framebuffers.back(), .canvas = canvas};
  for (const Bound& attribute : bindings.first(bindings.size() - 1)) prepared.attributes.push_back(attribute.range);
  state_->prepared.push_back(std::move(prepared));
  return state_->prepared.size() - 1;
}

Range Commands::parameters_of(std::size_t prepared) const { return state_->prepared[prepared].uniform_parameters; }

void Commands::record(std::size_t prepared) {
  const Prepared& work = state_->prepared[prepared];
  const vk::raii::CommandBuffer& buffer = state_->buffer;
  const bool draws = static_cast<bool>(work.framebuffer);
  state_->enter(draws ? eAllGraphics : eComputeShader);
  if (state_->context.debug_names) buffer.beginDebugUtilsLabelEXT({.pLabelName = work.label.c_str()});
  if (std::exchange(state_->bound, work.pipeline) != work.pipeline) {
    buffer.bindPipeline(draws ? vk::PipelineBindPoint::eGraphics : vk::PipelineBindPoint::eCompute,
                        work.pipeline->handle);
  }
  draws ? record_drawing(buffer, work) : record_dispatch(buffer, work);
  if (state_->context.debug_names) buffer.endDebugUtilsLabelEXT();
}

void Commands::copy(const Range& from, const Range& to) {
  if (from.size == 0) return;
  state_->hold(from);
  state_->hold(to);
  state_->enter(eTransfer);
  state_->buffer.copyBuffer(from.buffer->handle(), to.buffer->handle(),
                            vk::BufferCopy{.srcOffset = from.offset, .dstOffset = to.offset, .size = from.size});
}

void Commands::copy(const Range& from, const std::shared_ptr<const Image>& to) {
  state_->transfer(from, to);
  state_->buffer.copyBufferToImage(from.buffer->handle(), to->handle, general, region_of(from, *to));
}

void Commands::copy(const std::shared_ptr<const Image>& from, const Range& to) {
  state_->transfer(to, from);
  state_->buffer.copyImageToBuffer(from->handle, general, to.buffer->handle(), region_of(to, *from));
}

void Commands::fill(const std::shared_ptr<const Image>& image, float value) {
  state_->transfer({}, image);
  vk::ClearColorValue color{};
  color.float32 = std::array{value, value, value, value};
  state_->buffer.clearColorImage(image->handle, general, color, image->whole);
}

void Commands::clear(const Range& range) {
  if (range.size == 0) return;
  state_->transfer(range, nullptr);
  state_->buffer.fillBuffer(range.buffer->handle(), range.offset, range.size, 0);
}

void Commands::barrier() {
  for (auto& [stage, earlier] : state_->unseen) earlier |= state_->stages_since_barrier;
  state_->stages_since_barrier = {};
}

void Commands::wait_for_all() {
  const vk::MemoryBarrier memory{.srcAccessMask = Access::eMemoryWrite,
                                 .dstAccessMask = Access::eMemoryRead | Access::eMemoryWrite};
  state_->buffer.pipelineBarrier(eAllCommands, eAllCommands, {}, memory, {}, {});
}

void Commands::timestamp() {
  if (!state_->queries) return;
  state_->buffer.writeTimestamp(eBottomOfPipe, *state_->queries, state_->first_query + state_->timestamps++);
}

void Commands::divide() {
  attempt("record a submission", [&] {
    state_->buffer.end();
    state_->ended.push_back(std::exchange(state_->buffer, state_->pools->take_command_buffer("recording")));
  });
  state_->bound = nullptr;
}

void Commands::finish() {
  if (!*state_->buffer) return;
  attempt("end a recording", [&] {
    barrier();
    state_->enter(eHost);
    state_->buffer.end();
    state_->prepared = std::vector<Prepared>();
    state_->shared_sets.clear();
    state_->lay_out_new_images();
    state_->ended.push_back(std::move(state_->buffer));
  });
}

std::size_t Commands::submissions() const { return state_->ended.size(); }

HostTimes Commands::run(const std::function<void()>& checkpoint, const std::function<void()>& meanwhile,
                        Commands* before, Commands* after) {
  using Seconds = std::chrono::duration<double>;
  finish();
  const auto whole = [](Commands& other) {
    other.finish();
    return *other.state_->ended.front();
  };
  const auto each_incoherent = [&](void (Buffer::*action)(std::uint64_t, std::uint64_t) const) {
    for (const Commands* const commands : {before, this, after}) {
      if (commands == nullptr) continue;
      for (const Buffer* const held : commands->state_->incoherent) (held->*action)(0, held->size());
    }
  };
  each_incoherent(&Buffer::flush);
  HostTimes times;
  for (const vk::raii::CommandBuffer& buffer : state_->ended) {
    if (checkpoint) checkpoint();
    std::vector<vk::CommandBuffer> together;
    if (before != nullptr && &buffer == &state_->ended.front()) together.push_back(whole(*before));
    together.push_back(*buffer);
    if (after != nullptr && &buffer == &state_->ended.back()) together.push_back(whole(*after));
    attempt("run on the device", [&] {
      const Clock::time_point start = Clock::now();
      state_->submit(together);
      const Clock::time_point submitted = Clock::now();
      if (meanwhile && &buffer == &state_->ended.front()) meanwhile();
      state_->pools->wait_for_fence();
      times.submit += Seconds(submitted - start).count();
      times.wait += Seconds(Clock::now() - submitted).count();
    });
  }
  each_incoherent(&Buffer::invalidate);
  if (state_->context.validate) state_->context.findings.throw_any();
  return times;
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
