#include "backend/vulkan/pipelines.hpp"

#include <chrono>
#include <cstring>
#include <map>

#include "backend/base/digest.hpp"
#include "backend/vulkan/compiler.hpp"
#include "backend/vulkan/pipeline.hpp"

namespace hekla::vulkan {
namespace {

using Clock = std::chrono::steady_clock;

// The driver's cache is written whole, so a process that keeps making pipelines does not write it after each.
constexpr auto save_interval = std::chrono::seconds(10);

// The driver's cache only grows, and is read at every start. Past this it begins anew.
constexpr std::size_t most_cache_bytes = std::size_t{128} << 20;

bool made_for(const vk::PhysicalDeviceProperties& device, std::span<const std::byte> cache) {
  vk::PipelineCacheHeaderVersionOne header;
  if (cache.size() < sizeof header) return false;
  std::memcpy(static_cast<void*>(&header), cache.data(), sizeof header);
  return header.headerVersion == vk::PipelineCacheHeaderVersion::eOne && header.vendorID == device.vendorID &&
         header.deviceID == device.deviceID && header.pipelineCacheUUID == device.pipelineCacheUUID;
}

vk::raii::DescriptorSetLayout make_set_layout(const Context& context, vk::DescriptorType type, std::uint32_t count) {
  std::vector<vk::DescriptorSetLayoutBinding> bindings(
      count, {.descriptorType = type, .descriptorCount = 1, .stageFlags = vk::ShaderStageFlagBits::eCompute});
  for (std::uint32_t index = 0; index < count; ++index) bindings[index].binding = index;
  return context.device.createDescriptorSetLayout(vk::DescriptorSetLayoutCreateInfo{}.setBindings(bindings));
}

std::shared_ptr<const Layout> make_layout(const std::shared_ptr<Context>& context, const Shader& shader) {
  Layout layout{.context = context,
                .buffers = make_set_layout(*context, vk::DescriptorType::eStorageBuffer, shader.storage_buffers)};
  std::vector<vk::DescriptorSetLayout> sets{*layout.buffers};
  const vk::PushConstantRange constants{.stageFlags = vk::ShaderStageFlagBits::eCompute,
                                        .size = context->capabilities.push_constant_bytes};
  vk::PipelineLayoutCreateInfo info;
  if (shader.uniform_parameters) {
    layout.parameters = make_set_layout(*context, vk::DescriptorType::eUniformBuffer, 1);
    sets.push_back(*layout.parameters);
  } else {
    info.setPushConstantRanges(constants);
  }
  layout.handle = context->device.createPipelineLayout(info.setSetLayouts(sets));
  return std::make_shared<const Layout>(std::move(layout));
}

}  // namespace

struct Pipelines::State {
  std::shared_ptr<Context> context;
  DiskCache disk;
  std::string cache_key;
  vk::raii::PipelineCache cache{nullptr};
  Clock::time_point next_save;
  bool unsaved = false;
  std::mutex mutex;
  std::map<std::pair<std::uint32_t, bool>, std::shared_ptr<const Layout>> layouts;
  std::map<Digest, std::shared_ptr<const Pipeline>> pipelines;

  [[nodiscard]] std::vector<std::uint32_t> spirv_of(const Shader& shader) const {
    const Target target = context->properties.apiVersion >= vk::ApiVersion13 ? Target::vulkan13 : Target::vulkan11;
    const std::string source = shader.source();
    const std::string key = std::format("{} for {}\n{}", compiler_version(), static_cast<int>(target), source);
    const std::vector<std::byte> stored = disk.read(key);
    std::vector<std::uint32_t> spirv(stored.size() / sizeof(std::uint32_t));
    if (spirv.empty()) {
      spirv = compile_shader(source, target);
      disk.write(key, std::as_bytes(std::span(spirv)));
    } else {
      std::memcpy(spirv.data(), stored.data(), std::span(spirv).size_bytes());
    }
    if (context->validate) validate_shader(spirv, target);
    return spirv;
  }

  void create(const Shader& shader, Pipeline& pipeline) const {
    const std::vector<std::uint32_t> spirv = spirv_of(shader);
    const auto module = context->device.createShaderModule(vk::ShaderModuleCreateInfo{}.setCode(spirv));
    const vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo size{.requiredSubgroupSize =
                                                                         context->capabilities.subgroup_size};
    vk::PipelineShaderStageCreateInfo stage{
        .stage = vk::ShaderStageFlagBits::eCompute, .module = module, .pName = "main"};
    if (shader.full_subgroups) {
      stage.setPNext(&size).setFlags(vk::PipelineShaderStageCreateFlagBits::eRequireFullSubgroups);
    }
    pipeline.handle = context->device.createComputePipeline(cache, {.stage = stage, .layout = pipeline.layout->handle});
  }

  void save() noexcept {
    if (!unsaved) return;
    unsaved = false;
    next_save = Clock::now() + save_interval;
    try {
      const std::vector<std::uint8_t> data = cache.getData();
      disk.write(cache_key, std::as_bytes(std::span(data)));
    } catch (const std::exception&) {
      unsaved = true;
    }
  }
};

Pipelines::Pipelines(const Device& device, DiskCache disk)
    : state_(std::make_unique<State>(device.context(), std::move(disk),
                                     "pipelines of " + device.info().name + ", " + device.info().driver)) {
  std::vector<std::byte> stored = state_->disk.read(state_->cache_key);
  if (!made_for(state_->context->properties, stored) || stored.size() > most_cache_bytes) stored.clear();
  state_->cache = attempt("create a pipeline cache", [&] {
    return state_->context->device.createPipelineCache(
        {.initialDataSize = stored.size(), .pInitialData = stored.data()});
  });
}

Pipelines::~Pipelines() { state_->save(); }

std::vector<std::shared_ptr<const Pipeline>> Pipelines::get(std::span<const Shader* const> shaders,
                                                            const Progress& progress) {
  std::unique_lock lock(state_->mutex);
  std::vector<std::shared_ptr<const Pipeline>> result;
  std::map<Digest, std::shared_ptr<const Pipeline>> fresh;
  std::vector<std::pair<const Shader*, Pipeline*>> work;
  attempt("create a pipeline", [&] {
    for (const Shader* const shader : shaders) {
      const Digest key = digest_of(shader->key);
      const auto known = state_->pipelines.find(key);
      auto& pipeline = known == state_->pipelines.end() ? fresh[key] : known->second;
      if (!pipeline) {
        auto& layout = state_->layouts[{shader->storage_buffers, shader->uniform_parameters}];
        if (!layout) layout = make_layout(state_->context, *shader);
        const auto blank = std::make_shared<Pipeline>(layout);
        work.emplace_back(shader, blank.get());
        pipeline = blank;
      }
      result.push_back(pipeline);
    }
    const auto create = [&](std::size_t index) { state_->create(*work[index].first, *work[index].second); };
    // Other sessions go on meanwhile. If two make the same pipeline, the first is kept.
    lock.unlock();
    for_each_in_parallel(work.size(), create, "compiling kernels", progress);
  });
  lock.lock();
  state_->pipelines.merge(fresh);
  state_->unsaved = state_->unsaved || !work.empty();
  if (Clock::now() >= state_->next_save) state_->save();
  return result;
}

std::size_t Pipelines::size() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->pipelines.size();
}

}  // namespace hekla::vulkan
