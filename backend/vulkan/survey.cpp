#include "backend/vulkan/survey.hpp"

#include <algorithm>

namespace hekla::vulkan {
namespace {

template <class Features>
Features features_of(const vk::raii::PhysicalDevice& physical) {
  return physical.getFeatures2<vk::PhysicalDeviceFeatures2, Features>().template get<Features>();
}

DeviceKind kind_of(vk::PhysicalDeviceType type) {
  switch (type) {
    case vk::PhysicalDeviceType::eDiscreteGpu: return DeviceKind::discrete_gpu;
    case vk::PhysicalDeviceType::eIntegratedGpu: return DeviceKind::integrated_gpu;
    case vk::PhysicalDeviceType::eVirtualGpu: return DeviceKind::virtual_gpu;
    case vk::PhysicalDeviceType::eCpu: return DeviceKind::cpu;
    default: return DeviceKind::other;
  }
}

/// Whether the device has what an extension brings and Vulkan 1.3 took over.
bool has_promoted(const Context& context, const vk::raii::PhysicalDevice& physical, std::uint32_t version,
                  std::string_view extension) {
  return version >= vk::ApiVersion13 || (!context.minimum && has_extension(physical, extension));
}

DeviceIdentity identity_of(const Context& context, const vk::raii::PhysicalDevice& physical,
                           const vk::PhysicalDeviceProperties& properties) {
  const auto subgroups = properties_of<vk::PhysicalDeviceSubgroupProperties>(physical);
  DeviceIdentity identity{
      .vendor = properties.vendorID, .model = properties.deviceID, .subgroups = {.usual = subgroups.subgroupSize}};
  if (has_promoted(context, physical, properties.apiVersion, vk::EXTSubgroupSizeControlExtensionName)) {
    const auto features = features_of<vk::PhysicalDeviceSubgroupSizeControlFeatures>(physical);
    const auto control = properties_of<vk::PhysicalDeviceSubgroupSizeControlProperties>(physical);
    SubgroupOffer& offer = identity.subgroups;
    offer.least = control.minSubgroupSize;
    offer.most = control.maxSubgroupSize;
    offer.full_with_shuffles = features.subgroupSizeControl == vk::True && features.computeFullSubgroups == vk::True &&
                               (subgroups.supportedOperations & vk::SubgroupFeatureFlagBits::eShuffle);
    offer.can_be_required = static_cast<bool>(control.requiredSubgroupSizeStages & vk::ShaderStageFlagBits::eCompute);
  }
  if (has_promoted(context, physical, properties.apiVersion, vk::KHRShaderIntegerDotProductExtensionName)) {
    identity.mixed_dot_products = properties_of<vk::PhysicalDeviceShaderIntegerDotProductProperties>(physical)
                                      .integerDotProduct4x8BitPackedMixedSignednessAccelerated == vk::True;
  }
  if (properties.apiVersion >= vk::ApiVersion12)
    identity.driver = static_cast<std::uint32_t>(properties_of<vk::PhysicalDeviceDriverProperties>(physical).driverID);
  return identity;
}

/// 0 if the driver does not say.
std::uint32_t counted_cores(const vk::raii::PhysicalDevice& physical) {
  if (has_extension(physical, vk::NVShaderSmBuiltinsExtensionName))
    return properties_of<vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV>(physical).shaderSMCount;
  if (has_extension(physical, vk::AMDShaderCoreProperties2ExtensionName))
    return properties_of<vk::PhysicalDeviceShaderCoreProperties2AMD>(physical).activeComputeUnitCount;
  if (has_extension(physical, vk::ARMShaderCoreBuiltinsExtensionName))
    return properties_of<vk::PhysicalDeviceShaderCoreBuiltinsPropertiesARM>(physical).shaderCoreCount;
  return 0;
}

std::optional<DataType> type_of(vk::ComponentTypeKHR type) {
  switch (type) {
    case vk::ComponentTypeKHR::eFloat16: return DataType::float16;
    case vk::ComponentTypeKHR::eFloat32: return DataType::float32;
    case vk::ComponentTypeKHR::eSint8: return DataType::int8;
    case vk::ComponentTypeKHR::eUint8: return DataType::uint8;
    case vk::ComponentTypeKHR::eSint32: return DataType::int32;
    case vk::ComponentTypeKHR::eUint32: return DataType::uint32;
    default: return std::nullopt;
  }
}

std::vector<MatrixShape> matrix_shapes(const vk::raii::PhysicalDevice& physical) {
  std::vector<MatrixShape> shapes;
  if (!has_extension(physical, vk::KHRCooperativeMatrixExtensionName) ||
      features_of<vk::PhysicalDeviceCooperativeMatrixFeaturesKHR>(physical).cooperativeMatrix == vk::False ||
      features_of<vk::PhysicalDeviceVulkan12Features>(physical).vulkanMemoryModel == vk::False) {
    return shapes;
  }
  for (const auto& offer : physical.getCooperativeMatrixPropertiesKHR()) {
    const std::optional<DataType> left = type_of(offer.AType);
    const std::optional<DataType> right = type_of(offer.BType);
    const std::optional<DataType> accumulator = type_of(offer.CType);
    if (left && right && accumulator && offer.ResultType == offer.CType && offer.scope == vk::ScopeKHR::eSubgroup &&
        offer.saturatingAccumulation == vk::False) {
      shapes.push_back({offer.MSize, offer.NSize, offer.KSize, *left, *right, *accumulator});
    }
  }
  return shapes;
}

/// The limits that Hekla or a user's shader can reach, as low as Vulkan 1.1 allows.
void lower_to_minimum(vk::PhysicalDeviceLimits& limits) {
  const Capabilities least;
  limits.maxComputeWorkGroupCount = std::array{least.workgroups, least.workgroups, least.workgroups};
  limits.maxComputeWorkGroupSize = std::array{least.invocations, least.invocations, 64U};
  limits.maxComputeWorkGroupInvocations = least.invocations;
  limits.maxComputeSharedMemorySize = least.shared_bytes;
  limits.maxPushConstantsSize = least.push_constant_bytes;
  limits.maxBoundDescriptorSets = 4;
  limits.maxPerStageDescriptorStorageBuffers = least.storage_buffers;
  limits.maxPerStageDescriptorStorageImages = 4;
  limits.maxPerStageDescriptorUniformBuffers = 12;
  limits.maxPerStageDescriptorSampledImages = limits.maxPerStageDescriptorSamplers = 16;
  limits.maxStorageBufferRange = least.storage_range;
  limits.maxUniformBufferRange = 16384;
  limits.maxImageDimension2D = limits.maxFramebufferWidth = limits.maxFramebufferHeight = least.image_side;
  limits.maxMemoryAllocationCount = 4096;
  limits.minStorageBufferOffsetAlignment = limits.minUniformBufferOffsetAlignment = binding_alignment;
}

/// Those of a slow device of its kind. An estimate that is several times too long costs a few more submissions.
void guess_rates(Capabilities& offered, vk::PhysicalDeviceType type) {
  if (type == vk::PhysicalDeviceType::eDiscreteGpu) {
    offered.operations_per_second = 25e9 * offered.compute_units;
    offered.bytes_per_second = 2e9 * offered.compute_units;
  } else if (type == vk::PhysicalDeviceType::eCpu) {
    offered.operations_per_second = 2e9;
    offered.bytes_per_second = 0.5e9;
  }
}

Capabilities capabilities_of(const vk::raii::PhysicalDevice& physical, const vk::PhysicalDeviceProperties& properties,
                             const DeviceIdentity& identity) {
  const vk::PhysicalDeviceLimits& limits = properties.limits;
  Capabilities offered{
      .workgroups = std::ranges::min(limits.maxComputeWorkGroupCount),
      .invocations = std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
      .shared_bytes = limits.maxComputeSharedMemorySize,
      .push_constant_bytes = limits.maxPushConstantsSize,
      .storage_buffers = limits.maxPerStageDescriptorStorageBuffers,
      .storage_range = limits.maxStorageBufferRange,
      .image_side = std::min({limits.maxImageDimension2D, limits.maxFramebufferWidth, limits.maxFramebufferHeight}),
  };
  offered.unrolls = properties.deviceType != vk::PhysicalDeviceType::eCpu;
  const KnownDevice& known = known_device(identity);
  offered.registers = known.registers;
  offered.packs_infinity = known.packs_infinity;
  offered.exp_keeps_nan = known.exp_keeps_nan;
  offered.fills_cores = known.fills_cores;
  offered.compute_units = offered.unrolls ? known.cores : 4;
  if (const std::uint32_t cores = counted_cores(physical); cores != 0) offered.compute_units = cores;
  guess_rates(offered, properties.deviceType);

  const Subgroups subgroups = subgroups_for(identity);
  offered.subgroup_size = subgroups.size;
  if (subgroups.size == 0) return offered;
  if (subgroups.control == SubgroupControl::required) {
    const std::uint64_t most =
        properties_of<vk::PhysicalDeviceSubgroupSizeControlProperties>(physical).maxComputeWorkgroupSubgroups;
    offered.invocations = std::min<std::uint64_t>(offered.invocations, most * subgroups.size);
  }
  if (properties.apiVersion >= vk::ApiVersion13 && subgroups.control != SubgroupControl::old_spirv &&
      !known.emulates_matrices && features_of<vk::PhysicalDeviceVulkan12Features>(physical).shaderFloat16 == vk::True) {
    offered.matrices = matrix_shapes(physical);
  }
  return offered;
}

/// Computing comes first. Drawing shares the command buffer with it, and so the queue.
std::array<bool, 3> merit_of(const vk::QueueFamilyProperties& family) {
  return {static_cast<bool>(family.queueFlags & vk::QueueFlagBits::eCompute),
          static_cast<bool>(family.queueFlags & vk::QueueFlagBits::eGraphics), family.timestampValidBits > 0};
}

DeviceInfo info_of(const vk::raii::PhysicalDevice& physical, const vk::PhysicalDeviceProperties& properties,
                   const Capabilities& capabilities) {
  DeviceInfo info{.name = properties.deviceName,
                  .driver = std::to_string(properties.driverVersion),
                  .kind = kind_of(properties.deviceType),
                  .cooperative_matrices = capabilities.half_matrix().has_value()};
  if (properties.apiVersion >= vk::ApiVersion12) {
    const auto driver = properties_of<vk::PhysicalDeviceDriverProperties>(physical);
    info.driver = std::string(driver.driverName) + " " + std::string(driver.driverInfo);
  }
  const vk::PhysicalDeviceMemoryProperties memory = physical.getMemoryProperties();
  for (const vk::MemoryHeap& heap : std::span(memory.memoryHeaps).first(memory.memoryHeapCount)) {
    if (heap.flags & vk::MemoryHeapFlagBits::eDeviceLocal) info.memory_bytes = std::max(info.memory_bytes, heap.size);
  }
  return info;
}

}  // namespace

bool has_extension(const vk::raii::PhysicalDevice& physical, std::string_view name) {
  return std::ranges::any_of(physical.enumerateDeviceExtensionProperties(),
                             [&](const auto& extension) { return name == extension.extensionName.data(); });
}

std::optional<Survey> survey_device(const Context& context, const vk::raii::PhysicalDevice& physical,
                                    std::optional<std::uint32_t> queue_family) {
  vk::PhysicalDeviceProperties properties = physical.getProperties();
  properties.apiVersion = std::min(properties.apiVersion, context.api_version);
  if (context.minimum) lower_to_minimum(properties.limits);
  const auto families = physical.getQueueFamilyProperties();
  const std::uint32_t family =
      queue_family.value_or(std::ranges::max_element(families, {}, merit_of) - families.begin());
  if (properties.apiVersion < vk::ApiVersion11 || family >= families.size() || !merit_of(families[family])[0]) {
    return std::nullopt;
  }
  const DeviceIdentity identity = identity_of(context, physical, properties);
  Capabilities capabilities = capabilities_of(physical, properties, identity);
  capabilities.graphics = merit_of(families[family])[1];
  return Survey{.physical = physical,
                .properties = properties,
                .info = info_of(physical, properties, capabilities),
                .identity = identity,
                .capabilities = capabilities,
                .queue_family = family};
}

std::vector<Survey> survey_devices(const Context& context) {
  std::vector<Survey> surveys;
  for (const vk::raii::PhysicalDevice& physical : context.instance.enumeratePhysicalDevices()) {
    if (std::optional<Survey> survey = survey_device(context, physical)) surveys.push_back(*std::move(survey));
  }
  std::ranges::stable_sort(surveys, {}, [](const Survey& survey) { return survey.info.kind; });
  return surveys;
}

}  // namespace hekla::vulkan
