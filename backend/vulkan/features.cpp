#include "backend/vulkan/features.hpp"

#include <algorithm>

#include "backend/vulkan/context.hpp"
#include "backend/vulkan/spirv.hpp"
#include "backend/vulkan/survey.hpp"

namespace hekla::vulkan {
namespace {

using enum spv::Capability;

struct FeatureSets {
  vk::PhysicalDeviceFeatures2 base;
  vk::PhysicalDeviceVulkan11Features v11;
  vk::PhysicalDeviceVulkan12Features v12;
  vk::PhysicalDeviceVulkan13Features v13;
  vk::PhysicalDeviceCooperativeMatrixFeaturesKHR matrices;
  vk::PhysicalDeviceCooperativeMatrix2FeaturesNV tiles;
  vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT atomics;
  vk::PhysicalDevicePipelineRobustnessFeaturesEXT robustness;
  vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics;
  // What kernels use of the above, as it is had before Vulkan 1.3.
  vk::PhysicalDevice16BitStorageFeatures storage16;
  vk::PhysicalDevice8BitStorageFeatures storage8;
  vk::PhysicalDeviceShaderFloat16Int8Features narrow;
  vk::PhysicalDeviceSubgroupSizeControlFeatures subgroups;

  /// Sets each feature that has two places in both, if it is set in either.
  void join_twins() {
    const auto join = [](vk::Bool32& older, vk::Bool32& newer) { older = newer = older | newer; };
    join(storage16.storageBuffer16BitAccess, v11.storageBuffer16BitAccess);
    join(storage8.storageBuffer8BitAccess, v12.storageBuffer8BitAccess);
    join(narrow.shaderFloat16, v12.shaderFloat16);
    join(narrow.shaderInt8, v12.shaderInt8);
    join(subgroups.subgroupSizeControl, v13.subgroupSizeControl);
    join(subgroups.computeFullSubgroups, v13.computeFullSubgroups);
  }

  /// Chains the sets that the device knows, and returns their extensions.
  std::vector<const char*> link(const Context& context) {
    std::vector<const char*> extensions;
    const auto enable = [&](const char* extension) {
      const bool found = has_extension(context.physical, extension);
      if (found) extensions.push_back(extension);
      return found;
    };
    const auto add = [&](auto& set, const char* extension, bool wanted) {
      if (wanted && enable(extension)) set.pNext = std::exchange(base.pNext, &set);
    };
    // A device that has it may not be made without it.
    enable("VK_KHR_portability_subset");
    if (context.minimum) return extensions;
    if (context.properties.apiVersion < vk::ApiVersion13) {
      base.pNext = &storage16;
      add(storage8, vk::KHR8BitStorageExtensionName, true);
      add(narrow, vk::KHRShaderFloat16Int8ExtensionName, true);
      add(subgroups, vk::EXTSubgroupSizeControlExtensionName, true);
      enable(vk::KHRShaderFloatControlsExtensionName);
      return extensions;
    }
    base.pNext = &v11;
    v11.pNext = &v12;
    v12.pNext = &v13;
    add(matrices, vk::KHRCooperativeMatrixExtensionName, !context.capabilities.matrices.empty());
    add(tiles, vk::NVCooperativeMatrix2ExtensionName, !context.capabilities.matrices.empty());
    add(atomics, vk::EXTShaderAtomicFloatExtensionName, true);
    add(robustness, vk::EXTPipelineRobustnessExtensionName, true);
    add(statistics, vk::KHRPipelineExecutablePropertiesExtensionName, true);
    return extensions;
  }

  /// Copies the sets that a device was made with. Those of an extension count only with it.
  void read(const VkDeviceCreateInfo& info) {
    if (info.pEnabledFeatures != nullptr) base.features = *info.pEnabledFeatures;
    const std::span extensions(info.ppEnabledExtensionNames, info.enabledExtensionCount);
    for (const auto* link = static_cast<const vk::BaseInStructure*>(info.pNext); link != nullptr; link = link->pNext) {
      const auto copy = [&]<class Set>(Set& set, std::string_view extension = {}) {
        if (link->sType != Set::structureType || (!extension.empty() && std::ranges::count(extensions, extension) == 0))
          return;
        set = *reinterpret_cast<const Set*>(link);
      };
      copy(base);
      copy(v11);
      copy(v12);
      copy(v13);
      copy(matrices, vk::KHRCooperativeMatrixExtensionName);
      copy(tiles, vk::NVCooperativeMatrix2ExtensionName);
      copy(atomics, vk::EXTShaderAtomicFloatExtensionName);
      copy(robustness, vk::EXTPipelineRobustnessExtensionName);
      copy(statistics, vk::KHRPipelineExecutablePropertiesExtensionName);
      copy(storage16);
      copy(storage8, vk::KHR8BitStorageExtensionName);
      copy(narrow, vk::KHRShaderFloat16Int8ExtensionName);
      copy(subgroups, vk::EXTSubgroupSizeControlExtensionName);
    }
    join_twins();
  }
};

struct Feature {
  std::string_view name;
  vk::Bool32& (*flag)(FeatureSets&);
  std::vector<spv::Capability> allows;
};

#define HEKLA_FEATURE(set, name) #name, [](FeatureSets& sets) -> vk::Bool32& { return sets.set.name; }

// None of these slows a shader that does not use it.
std::vector<Feature> optional_features() {
  return {
      {HEKLA_FEATURE(base.features, shaderFloat64), {Float64}},
      {HEKLA_FEATURE(base.features, shaderInt64), {Int64}},
      {HEKLA_FEATURE(base.features, shaderInt16), {Int16}},
      {HEKLA_FEATURE(base.features, shaderImageGatherExtended), {ImageGatherExtended}},
      {HEKLA_FEATURE(base.features, shaderStorageImageReadWithoutFormat), {StorageImageReadWithoutFormat}},
      {HEKLA_FEATURE(base.features, shaderStorageImageWriteWithoutFormat), {StorageImageWriteWithoutFormat}},
      {HEKLA_FEATURE(v11, storageBuffer16BitAccess), {StorageBuffer16BitAccess}},
      {HEKLA_FEATURE(v11, uniformAndStorageBuffer16BitAccess), {UniformAndStorageBuffer16BitAccess}},
      {HEKLA_FEATURE(v11, storagePushConstant16), {StoragePushConstant16}},
      {HEKLA_FEATURE(v11, variablePointersStorageBuffer), {VariablePointersStorageBuffer}},
      {HEKLA_FEATURE(v11, variablePointers), {VariablePointers}},
      {HEKLA_FEATURE(v12, storageBuffer8BitAccess), {StorageBuffer8BitAccess}},
      {HEKLA_FEATURE(v12, uniformAndStorageBuffer8BitAccess), {UniformAndStorageBuffer8BitAccess}},
      {HEKLA_FEATURE(v12, storagePushConstant8), {StoragePushConstant8}},
      {HEKLA_FEATURE(v12, shaderBufferInt64Atomics), {Int64Atomics}},
      {HEKLA_FEATURE(v12, shaderSharedInt64Atomics), {}},
      {HEKLA_FEATURE(v12, shaderFloat16), {Float16}},
      {HEKLA_FEATURE(v12, shaderInt8), {Int8}},
      {HEKLA_FEATURE(v12, timelineSemaphore), {}},
      {HEKLA_FEATURE(v12, scalarBlockLayout), {}},
      {HEKLA_FEATURE(v12, uniformBufferStandardLayout), {}},
      {HEKLA_FEATURE(v12, shaderSubgroupExtendedTypes), {}},
      {HEKLA_FEATURE(v12, subgroupBroadcastDynamicId), {}},
      {HEKLA_FEATURE(v12, vulkanMemoryModel), {VulkanMemoryModel}},
      {HEKLA_FEATURE(v12, vulkanMemoryModelDeviceScope), {VulkanMemoryModelDeviceScope}},
      {HEKLA_FEATURE(v13, subgroupSizeControl), {}},
      {HEKLA_FEATURE(v13, computeFullSubgroups), {}},
      {HEKLA_FEATURE(v13, maintenance4), {}},
      {HEKLA_FEATURE(v13, shaderZeroInitializeWorkgroupMemory), {}},
      {HEKLA_FEATURE(v13, shaderIntegerDotProduct),
       {DotProduct, DotProductInputAll, DotProductInput4x8Bit, DotProductInput4x8BitPacked}},
      {HEKLA_FEATURE(matrices, cooperativeMatrix), {CooperativeMatrixKHR}},
      {HEKLA_FEATURE(tiles, cooperativeMatrixWorkgroupScope), {}},
      {HEKLA_FEATURE(tiles, cooperativeMatrixFlexibleDimensions), {}},
      {HEKLA_FEATURE(tiles, cooperativeMatrixReductions), {CooperativeMatrixReductionsNV}},
      {HEKLA_FEATURE(tiles, cooperativeMatrixConversions), {CooperativeMatrixConversionsNV}},
      {HEKLA_FEATURE(tiles, cooperativeMatrixPerElementOperations), {CooperativeMatrixPerElementOperationsNV}},
      {HEKLA_FEATURE(tiles, cooperativeMatrixTensorAddressing),
       {CooperativeMatrixTensorAddressingNV, TensorAddressingNV}},
      {HEKLA_FEATURE(atomics, shaderBufferFloat32Atomics), {}},
      {HEKLA_FEATURE(atomics, shaderBufferFloat32AtomicAdd), {AtomicFloat32AddEXT}},
      {HEKLA_FEATURE(atomics, shaderSharedFloat32Atomics), {}},
      {HEKLA_FEATURE(atomics, shaderSharedFloat32AtomicAdd), {}},
      {HEKLA_FEATURE(robustness, pipelineRobustness), {}},
      {HEKLA_FEATURE(statistics, pipelineExecutableInfo), {}},
  };
}

#undef HEKLA_FEATURE

std::vector<spv::Capability> capabilities_without_features(const Context& context) {
  std::vector capabilities{Matrix, Shader, ImageQuery, StorageImageExtendedFormats, DeviceGroup};
  const vk::SubgroupFeatureFlags subgroups =
      context.minimum ? vk::SubgroupFeatureFlagBits::eBasic
                      : properties_of<vk::PhysicalDeviceSubgroupProperties>(context.physical).supportedOperations;
  // In the order of Vulkan's bits.
  for (unsigned bit = 1;
       const spv::Capability operations :
       {GroupNonUniform, GroupNonUniformVote, GroupNonUniformArithmetic, GroupNonUniformBallot, GroupNonUniformShuffle,
        GroupNonUniformShuffleRelative, GroupNonUniformClustered, GroupNonUniformQuad}) {
    if (subgroups & vk::SubgroupFeatureFlags(bit)) capabilities.push_back(operations);
    bit *= 2;
  }
  return capabilities;
}

/// Float controls are properties, which need no enabling but that of their extension before Vulkan 1.3.
void allow_float_controls(Context& context, const VkDeviceCreateInfo& info, std::vector<spv::Capability>& allowed) {
  const bool extended = std::ranges::count(std::span(info.ppEnabledExtensionNames, info.enabledExtensionCount),
                                           std::string_view(vk::KHRShaderFloatControlsExtensionName)) > 0;
  if (context.minimum || (context.properties.apiVersion < vk::ApiVersion13 && !extended)) return;
  const auto offered = properties_of<vk::PhysicalDeviceFloatControlsProperties>(context.physical);
  Capabilities& capabilities = context.capabilities;
  capabilities.rounds_halves = offered.shaderRoundingModeRTEFloat16 == vk::True;
  capabilities.preserved_widths = 16 * offered.shaderSignedZeroInfNanPreserveFloat16 +
                                  32 * offered.shaderSignedZeroInfNanPreserveFloat32 +
                                  64 * offered.shaderSignedZeroInfNanPreserveFloat64;
  if (capabilities.rounds_halves) allowed.push_back(RoundingModeRTE);
  if (capabilities.preserved_widths != 0) allowed.push_back(SignedZeroInfNanPreserve);
}

void restrict_capabilities(Capabilities& capabilities, const FeatureSets& enabled) {
  const auto all = [](auto... flags) { return (... && (flags == vk::True)); };
  const auto& [base, v11, v12, v13] = std::tie(enabled.base, enabled.v11, enabled.v12, enabled.v13);
  capabilities.int64 = all(base.features.shaderInt64);
  capabilities.float64 = all(base.features.shaderFloat64, base.features.shaderInt64);
  capabilities.storage16 = all(v11.storageBuffer16BitAccess);
  capabilities.storage8 = all(v12.storageBuffer8BitAccess);
  capabilities.float16 = all(v12.shaderFloat16);
  capabilities.dot_products = all(v13.shaderIntegerDotProduct);
  if (!all(v12.shaderInt8)) capabilities.drop_byte_matrices();
  if (!all(v13.subgroupSizeControl, v13.computeFullSubgroups)) capabilities.subgroup_size = 0;
  // A cooperative matrix is converted as a whole, with no rounding by hand.
  if (capabilities.subgroup_size == 0 || !capabilities.rounds_halves ||
      !all(enabled.matrices.cooperativeMatrix, v12.shaderFloat16, v12.vulkanMemoryModel,
           v12.vulkanMemoryModelDeviceScope)) {
    capabilities.matrices.clear();
  }
}

void avoid_driver_faults(Context& context) {
  if (context.identity.subgroups.usual <= known_device(context.identity).largest_sound_subgroup) return;
  context.capabilities.int64 = context.capabilities.float64 = false;
  context.capabilities.matrices.clear();
  context.capabilities.graphics = false;
  context.capabilities.rounds_to_even = false;
}

void check_capability(const Context& context, std::uint32_t number) {
  if (context.features.capabilities.contains(number)) return;
  const auto capability = static_cast<spv::Capability>(number);
  for (const Feature& feature : optional_features()) {
    if (std::ranges::count(feature.allows, capability) > 0) {
      fail("it needs the feature {}, which {} lacks", feature.name, context.info.name);
    }
  }
  fail("it needs the SPIR-V capability {}, a feature that {} lacks or that Hekla does not enable",
       spv::CapabilityToString(capability), context.info.name);
}

}  // namespace

DeviceWishes wishes_of(const Context& context) {
  FeatureSets offered;
  offered.link(context);
  if (!context.minimum) context.physical.getDispatcher()->vkGetPhysicalDeviceFeatures2(*context.physical, offered.base);
  offered.join_twins();
  const auto wanted = std::make_shared<FeatureSets>();
  for (const Feature& feature : optional_features()) feature.flag(*wanted) = feature.flag(offered);
  wanted->join_twins();
  return {.features = {wanted, wanted->base}, .extensions = wanted->link(context)};
}

void keep_to_enabled(Context& context, const VkDeviceCreateInfo& info) {
  FeatureSets enabled;
  if (!context.minimum) enabled.read(info);
  // Shaders for Vulkan 1.3 give their workgroup's size in a way that needs this.
  if (context.properties.apiVersion < vk::ApiVersion13 || enabled.v13.maintenance4 == vk::False) {
    context.properties.apiVersion = vk::ApiVersion11;
    enabled = {.base = enabled.base,
               .storage16 = enabled.storage16,
               .storage8 = enabled.storage8,
               .narrow = enabled.narrow,
               .subgroups = enabled.subgroups};
    enabled.join_twins();
  }
  std::vector<spv::Capability> allowed = capabilities_without_features(context);
  allow_float_controls(context, info, allowed);
  for (const Feature& feature : optional_features()) {
    if (feature.flag(enabled) == vk::True) allowed.insert(allowed.end(), feature.allows.begin(), feature.allows.end());
  }
  for (const spv::Capability capability : allowed) context.features.capabilities.insert(word_of(capability));
  if (enabled.v12.uniformBufferStandardLayout == vk::True) context.features.packing = Packing::standard_uniforms;
  if (enabled.v12.scalarBlockLayout == vk::True) context.features.packing = Packing::scalar;
  context.features.robustness = enabled.robustness.pipelineRobustness == vk::True;
  context.features.statistics = enabled.statistics.pipelineExecutableInfo == vk::True;
  context.capabilities.subgroup_arithmetic = std::ranges::count(allowed, GroupNonUniformArithmetic) > 0;
  restrict_capabilities(context.capabilities, enabled);
  avoid_driver_faults(context);
  context.info.cooperative_matrices = context.capabilities.half_matrix().has_value();
}

void check_support(const Context& context, const Interface& interface) {
  for (const std::uint32_t capability : interface.capabilities) check_capability(context, capability);
  const vk::PhysicalDeviceLimits& limits = context.properties.limits;
  const auto within = [&](std::uint64_t needed, std::uint64_t limit, std::string_view what) {
    if (needed > limit) fail("it needs {} {}, and {} allows {}", needed, what, context.info.name, limit);
  };
  std::uint64_t invocations = 1;
  for (std::size_t axis = 0; axis < interface.workgroup.size(); ++axis) {
    if (interface.workgroup.at(axis) == 0) fail("its workgroup has no invocations");
    within(interface.workgroup.at(axis), limits.maxComputeWorkGroupSize[axis], "invocations along a workgroup's axis");
    invocations *= interface.workgroup.at(axis);
  }
  within(invocations, limits.maxComputeWorkGroupInvocations, "invocations in a workgroup");
  within(interface.shared_bytes, limits.maxComputeSharedMemorySize, "bytes of shared memory");
  const auto count = [&](Resource kind) {
    return static_cast<std::uint64_t>(std::ranges::count(interface.ports, kind, &Port::kind));
  };
  within(count(Resource::storage_buffer), limits.maxPerStageDescriptorStorageBuffers, "storage buffers");
  within(count(Resource::uniform_buffer), limits.maxPerStageDescriptorUniformBuffers, "uniform buffers");
  within(count(Resource::storage_image), limits.maxPerStageDescriptorStorageImages, "storage images");
  within(count(Resource::texture) + count(Resource::sampled_image), limits.maxPerStageDescriptorSampledImages,
         "sampled images");
  within(count(Resource::sampler) + count(Resource::sampled_image), limits.maxPerStageDescriptorSamplers, "samplers");
  for (const Port& port : interface.ports) {
    within(std::uint64_t{port.place.set} + 1, limits.maxBoundDescriptorSets, "descriptor sets");
  }
}

}  // namespace hekla::vulkan
