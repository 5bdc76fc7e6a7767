#include "backend/vulkan/pipelines.hpp"

#include <chrono>
#include <cstring>
#include <map>
#include <utility>

#include "backend/base/digest.hpp"
#include "backend/base/formatted.hpp"
#include "backend/vulkan/compiler.hpp"
#include "backend/vulkan/pipeline.hpp"
#include "backend/vulkan/spirv.hpp"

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

Digest key_of(const Shader& shader) {
  std::string key = formatted("{} {} {:d}{:d}{:d}", shader.entry, shader.push_constant_bytes, shader.full_subgroups,
                              shader.foreign, shader.row_by_row);
  for (const auto& [id, value] : shader.constants) key += formatted(" {}={}", id, value);
  if (shader.drawing) {
    for (const std::uint32_t floats : shader.drawing->attributes) key += formatted(" {}", floats);
    key += formatted(" {:d}{}", shader.drawing->blend, shader.drawing->fragment_source);
  }
  return digest_of(key + "\n" + shader.key);
}

/// The values of the constants that a stage has.
class Specialization {
 public:
  Specialization(const Constants& constants, const Interface& interface) {
    for (const auto& [id, value] : constants) {
      const Scalar& type = interface.constants.at(id);
      entries_.push_back({.constantID = id, .offset = static_cast<std::uint32_t>(data_.size()), .size = type.bytes});
      data_.resize(data_.size() + sizeof(double));
      type.store(value, std::span(data_).last(sizeof(double)));
    }
  }

  [[nodiscard]] vk::SpecializationInfo info() const {
    return vk::SpecializationInfo{.dataSize = data_.size(), .pData = data_.data()}.setMapEntries(entries_);
  }

 private:
  std::vector<vk::SpecializationMapEntry> entries_;
  std::vector<std::byte> data_;
};

}  // namespace

struct Pipelines::State {
  std::shared_ptr<Context> context;
  DiskCache disk;
  Layouts layouts{context};
  SharedObjects<Digest, Module> modules;
  std::mutex mutex;
  std::shared_ptr<const vk::raii::PipelineCache> cache;  ///< Null from `drop` until a pipeline is made.
  Clock::time_point next_save;
  bool unsaved = false;
  std::size_t saved_bytes = 0;
  std::atomic<bool> captures_statistics = false;
  std::map<Digest, std::shared_ptr<const Pipeline>> pipelines;

  [[nodiscard]] std::string cache_key() const { return context->info.name + ", " + context->info.driver; }
  [[nodiscard]] SubgroupControl subgroup_control() const { return subgroups_for(context->identity).control; }
  [[nodiscard]] Target target(const Shader& shader) const {
    if (shader.full_subgroups && subgroup_control() == SubgroupControl::old_spirv) return Target::vulkan11;
    return context->properties.apiVersion >= vk::ApiVersion13 ? Target::vulkan13 : Target::vulkan11;
  }

  [[nodiscard]] std::vector<std::uint32_t> spirv_of(const std::string& code, const std::string& name, Target target,
                                                    Stage stage) const {
    if (is_spirv(code)) return compile_shader(code, target);
    const std::string key = formatted("{} for {} {}\n{}", compiler_version(), word_of(target), word_of(stage), code);
    const std::vector<std::byte> stored = disk.read(DiskCache::Kind::shaders, key);
    std::vector<std::uint32_t> spirv(stored.size() / sizeof(std::uint32_t));
    if (spirv.empty()) {
      spirv = compile_shader(code, target, name, stage);
      disk.write(DiskCache::Kind::shaders, key, std::as_bytes(std::span(spirv)));
    } else {
      std::memcpy(spirv.data(), stored.data(), std::span(spirv).size_bytes());
    }
    return spirv;
  }

  void validate(const Shader& shader, std::span<const std::uint32_t> spirv) const {
    if (context->validate || shader.foreign) validate_shader(spirv, target(shader), context->features.packing);
  }

  vk::ShaderModule add_module(Pipeline& pipeline, std::span<const std::uint32_t> spirv, const std::string& name) {
    const auto make = [&] {
      return Module{context,
                    context->create<vk::raii::ShaderModule>(vk::ShaderModuleCreateInfo{}.setCode(spirv), name)};
    };
    return pipeline.modules.emplace_back(modules.get(digest_of(std::as_bytes(spirv)), make))->handle;
  }

  void create_compute(const Shader& shader, Pipeline& pipeline, const vk::raii::PipelineCache& through) {
    std::vector<std::uint32_t> spirv = spirv_of(shader.source(), shader.name, target(shader), Stage::compute);
    validate(shader, spirv);
    if (!known_device(context->identity).bears_unrolling) keep_loops_rolled(spirv);
    pipeline.interface = shader.foreign ? reflect(spirv, shader.entry, shader.constants) : reflect(spirv, shader.entry);
    if (!pipeline.interface.computes) fail("its entry point is not a compute shader");
    check_support(*context, pipeline.interface);
    pipeline.uniform_parameters = pipeline.interface.parameter_bytes >
                                  std::min(shader.push_constant_bytes, context->capabilities.push_constant_bytes);
    pipeline.layout = layouts.get(pipeline.interface.ports, pipeline.uniform_parameters);
    if (pipeline.uniform_parameters) {
      spirv = move_push_constants(spirv, parameter_set);
      in_context("with its push constants in a uniform buffer", [&] { validate(shader, spirv); });
    }

    const Specialization constants(shader.constants, pipeline.interface);
    const vk::SpecializationInfo specialization = constants.info();
    vk::ComputePipelineCreateInfo info{.stage = {.stage = vk::ShaderStageFlagBits::eCompute,
                                                 .module = add_module(pipeline, spirv, shader.name),
                                                 .pName = shader.entry.c_str(),
                                                 .pSpecializationInfo = &specialization},
                                       .layout = pipeline.layout->handle};
    const vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo size{.requiredSubgroupSize =
                                                                         context->capabilities.subgroup_size};
    if (shader.full_subgroups) {
      info.stage.setFlags(vk::PipelineShaderStageCreateFlagBits::eRequireFullSubgroups);
      if (subgroup_control() == SubgroupControl::required) info.stage.setPNext(&size);
    }
    constexpr auto bounded = vk::PipelineRobustnessBufferBehavior::eRobustBufferAccess;
    const vk::PipelineRobustnessCreateInfo robustness{.storageBuffers = bounded, .uniformBuffers = bounded};
    if (shader.foreign && context->features.robustness) info.pNext = &robustness;
    pipeline.has_statistics = captures_statistics;
    if (pipeline.has_statistics) info.flags |= vk::PipelineCreateFlagBits::eCaptureStatisticsKHR;
    pipeline.handle = context->device.createComputePipeline(through, info, context->callbacks());
  }

  void create_drawing(const Shader& shader, Pipeline& pipeline, const vk::raii::PipelineCache& through) {
    const Drawing& drawing = *shader.drawing;
    const auto vertex = spirv_of(shader.source(), shader.name, target(shader), Stage::vertex);
    const auto fragment = spirv_of(drawing.fragment_source, drawing.fragment_name, target(shader), Stage::fragment);
    validate(shader, vertex);
    validate(shader, fragment);
    pipeline.layout = layouts.get({}, false);
    const Specialization constants(shader.constants, reflect(fragment, shader.entry));
    const vk::SpecializationInfo specialization = constants.info();
    const std::array<vk::PipelineShaderStageCreateInfo, 2> stages{
        {{.stage = vk::ShaderStageFlagBits::eVertex,
          .module = add_module(pipeline, vertex, shader.name),
          .pName = shader.entry.c_str()},
         {.stage = vk::ShaderStageFlagBits::eFragment,
          .module = add_module(pipeline, fragment, drawing.fragment_name),
          .pName = shader.entry.c_str(),
          .pSpecializationInfo = &specialization}}};
    create_graphics(pipeline, drawing, stages, through);
  }

  void create(const Shader& shader, Pipeline& pipeline, const vk::raii::PipelineCache& through) {
    in_context(shader.name, [&] {
      attempt("create a pipeline", [&] {
        shader.drawing ? create_drawing(shader, pipeline, through) : create_compute(shader, pipeline, through);
        context->give_name(*pipeline.handle, shader.name);
      });
    });
  }

  void open_cache() {
    if (cache) return;
    std::vector<std::byte> stored = disk.read(DiskCache::Kind::pipelines, cache_key());
    if (!made_for(context->properties, stored) || stored.size() > most_cache_bytes) stored.clear();
    saved_bytes = stored.size();
    const vk::PipelineCacheCreateInfo info{.initialDataSize = stored.size(), .pInitialData = stored.data()};
    cache = attempt("create a pipeline cache", [&] {
      return std::make_shared<const vk::raii::PipelineCache>(
          context->create<vk::raii::PipelineCache>(info, "pipelines"));
    });
  }

  void save() noexcept {
    if (!unsaved || !cache) return;
    unsaved = false;
    next_save = Clock::now() + save_interval;
    try {
      // A cache that has not grown had all the pipelines already.
      const std::vector<std::uint8_t> data = cache->getData();
      if (std::exchange(saved_bytes, data.size()) == data.size()) return;
      disk.write(DiskCache::Kind::pipelines, cache_key(), std::as_bytes(std::span(data)));
    } catch (const std::exception&) {
      unsaved = true;
    }
  }
};

const Interface& interface_of(const Pipeline& pipeline) { return pipeline.interface; }

Pipelines::Pipelines(const Device& device, DiskCache disk)
    : state_(std::make_unique<State>(device.context(), std::move(disk))) {
  state_->open_cache();
}

Pipelines::~Pipelines() { state_->save(); }

std::vector<std::shared_ptr<const Pipeline>> Pipelines::get(std::span<const Shader* const> shaders,
                                                            const Progress& progress,
                                                            const std::function<void()>& meanwhile) {
  std::unique_lock lock(state_->mutex);
  std::vector<std::shared_ptr<const Pipeline>> result;
  std::map<Digest, std::shared_ptr<const Pipeline>> fresh;
  std::vector<std::pair<const Shader*, Pipeline*>> work;
  for (const Shader* const shader : shaders) {
    const Digest key = key_of(*shader);
    const auto known = state_->pipelines.find(key);
    auto& pipeline = known == state_->pipelines.end() ? fresh[key] : known->second;
    if (!pipeline) {
      const auto blank = std::make_shared<Pipeline>();
      work.emplace_back(shader, blank.get());
      pipeline = blank;
    }
    result.push_back(pipeline);
  }
  if (!work.empty()) state_->open_cache();
  const auto create = [&, cache = state_->cache](std::size_t index) {
    state_->create(*work[index].first, *work[index].second, *cache);
  };
  // Other sessions go on meanwhile. If two make the same pipeline, the first is kept.
  lock.unlock();
  for_each_in_parallel(work.size(), create, "compiling kernels", progress, meanwhile);
  if (work.empty()) return result;

  lock.lock();
  state_->pipelines.merge(fresh);
  state_->unsaved = true;
  if (Clock::now() >= state_->next_save) state_->save();
  return result;
}

void Pipelines::capture_statistics() { state_->captures_statistics = state_->context->features.statistics; }

PipelineCounts Pipelines::counts() const {
  const std::scoped_lock lock(state_->mutex);
  return {.pipelines = state_->pipelines.size(),
          .modules = state_->modules.count(),
          .layouts = state_->layouts.layout_count(),
          .set_layouts = state_->layouts.set_count()};
}

void Pipelines::drop() {
  const std::scoped_lock lock(state_->mutex);
  std::erase_if(state_->pipelines, [](const auto& entry) { return entry.second.use_count() == 1; });
  state_->cache.reset();
  state_->unsaved = false;
}

}  // namespace hekla::vulkan
