// The device at hand, made to look like other drivers by standing in for some of Vulkan's functions.
#include <vulkan/vulkan.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstring>

#include "backend/vulkan/lavapipe.hpp"
#include "runtime/reference.hpp"
#include "runtime/self_test.hpp"
#include "test/harness.hpp"

namespace hekla::test {
namespace {

using StandIns = std::map<std::string_view, PFN_vkVoidFunction>;

#define STAND_IN(function, ...) \
  {#function, reinterpret_cast<PFN_vkVoidFunction>(static_cast<PFN_##function>(__VA_ARGS__))}

StandIns& stand_ins() {
  static StandIns shared;
  return shared;
}

PFN_vkVoidFunction or_stand_in(const char* name, PFN_vkVoidFunction real) {
  return real != nullptr && stand_ins().contains(name) ? stand_ins().at(name) : real;
}

Device open_disguised(StandIns functions, bool validate) {
  stand_ins() = std::move(functions);
  stand_ins().insert(STAND_IN(vkGetDeviceProcAddr, [](VkDevice device, const char* name) {
    return or_stand_in(name, vkGetDeviceProcAddr(device, name));
  }));
  const VulkanEntry entry = [](VkInstance instance, const char* name) {
    return or_stand_in(name, vkGetInstanceProcAddr(instance, name));
  };
  return DeviceAccess::open({}, {.get_instance_proc_addr = entry}, validate);
}

/// Weights, an error flag, narrow stores and shuffles.
Network normalized_rows() {
  Network network;
  const std::string table = network.add(weight(random({9, 33}, DataType::float16)));
  network.add("Softmax", {network.add("Gather", {table, network.add(between(0, 9, {20}, DataType::int64))})});
  return network;
}

void check_on(const Gpu& device, const Network& network) {
  const Graph graph = network.graph();
  Context context(graph, registry(), device, {});
  check_close(context.run(network.inputs())[0], run_reference(graph, registry(), network.inputs())[0], 5e-3);
}

template <std::uint32_t Version>
void with_version(VkPhysicalDevice physical, VkPhysicalDeviceProperties* properties) {
  vkGetPhysicalDeviceProperties(physical, properties);
  properties->apiVersion = Version;
}

template <std::uint32_t Divisor>
void without_required_sizes(VkPhysicalDevice physical, VkPhysicalDeviceProperties2* all) {
  vkGetPhysicalDeviceProperties2(physical, all);
  auto* const control = static_cast<VkPhysicalDeviceSubgroupSizeControlProperties*>(all->pNext);
  if (control == nullptr || control->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES)
    return;
  control->requiredSubgroupSizeStages = 0;
  control->minSubgroupSize /= Divisor;
}

VkResult create_without_required_size(VkDevice device, VkPipelineCache cache, std::uint32_t count,
                                      const VkComputePipelineCreateInfo* infos, const VkAllocationCallbacks* callbacks,
                                      VkPipeline* pipelines) {
  if (infos->stage.pNext != nullptr) return VK_ERROR_UNKNOWN;
  return vkCreateComputePipelines(device, cache, count, infos, callbacks, pipelines);
}

/// Memory of which the host sees a copy of its own, as through a cache that nothing snoops.
struct Shadow {
  std::vector<std::byte> host;
  std::byte* device = nullptr;
};

std::map<VkDeviceMemory, Shadow>& shadows() {
  static std::map<VkDeviceMemory, Shadow> shared;
  return shared;
}

template <bool ToDevice>
VkResult copy_shadows(VkDevice /*device*/, std::uint32_t count, const VkMappedMemoryRange* ranges) {
  for (const VkMappedMemoryRange& range : std::span(ranges, count)) {
    Shadow& shadow = shadows().at(range.memory);
    const std::span host = std::span(shadow.host).subspan(range.offset, range.size);
    const std::span device = std::span(shadow.device, shadow.host.size()).subspan(range.offset, range.size);
    std::ranges::copy(ToDevice ? host : device, (ToDevice ? device : host).begin());
  }
  return VK_SUCCESS;
}

/// Lavapipe's one type of memory becomes two: one coherent, and one cached.
StandIns incoherent_memory() {
  return {STAND_IN(vkGetPhysicalDeviceMemoryProperties,
                   [](VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties* memory) {
                     vkGetPhysicalDeviceMemoryProperties(physical, memory);
                     memory->memoryTypeCount = 2;
                     memory->memoryTypes[1] = memory->memoryTypes[0];
                     memory->memoryTypes[0].propertyFlags &= ~VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
                     memory->memoryTypes[1].propertyFlags &= ~VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
                   }),
          STAND_IN(vkGetBufferMemoryRequirements2,
                   [](VkDevice device, const VkBufferMemoryRequirementsInfo2* info, VkMemoryRequirements2* needs) {
                     vkGetBufferMemoryRequirements2(device, info, needs);
                     needs->memoryRequirements.memoryTypeBits = 3;
                   }),
          STAND_IN(vkAllocateMemory,
                   [](VkDevice device, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* callbacks,
                      VkDeviceMemory* memory) {
                     VkMemoryAllocateInfo real = *info;
                     real.memoryTypeIndex = 0;
                     const VkResult result = vkAllocateMemory(device, &real, callbacks, memory);
                     shadows().erase(*memory);
                     if (info->memoryTypeIndex == 1) shadows()[*memory].host.resize(info->allocationSize);
                     return result;
                   }),
          STAND_IN(vkMapMemory,
                   [](VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                      VkMemoryMapFlags flags, void** bytes) {
                     const VkResult result = vkMapMemory(device, memory, offset, size, flags, bytes);
                     if (const auto found = shadows().find(memory); found != shadows().end())
                       found->second.device = static_cast<std::byte*>(std::exchange(*bytes, found->second.host.data()));
                     return result;
                   }),
          STAND_IN(vkFlushMappedMemoryRanges, copy_shadows<true>),
          STAND_IN(vkInvalidateMappedMemoryRanges, copy_shadows<false>)};
}

std::string& present_label() {
  static std::string shared;
  return shared;
}

/// A driver on which dispatches with a word in their label do nothing.
StandIns losing(const char* word) {
  static const char* lost = nullptr;
  lost = word;
  return {STAND_IN(vkCmdBeginDebugUtilsLabelEXT,
                   [](VkCommandBuffer, const VkDebugUtilsLabelEXT* label) { present_label() = label->pLabelName; }),
          STAND_IN(vkCmdEndDebugUtilsLabelEXT, [](VkCommandBuffer) {}),
          STAND_IN(vkCmdDispatch, [](VkCommandBuffer commands, std::uint32_t x, std::uint32_t y, std::uint32_t z) {
            if (present_label().find(lost) == std::string::npos) vkCmdDispatch(commands, x, y, z);
          })};
}

/// The device as a later process would have it, once the self-test has run on one network.
Gpu after_self_test(const Device& device, const Network& network, const std::vector<std::string>& faulty) {
  Gpu later = DeviceAccess::gpu(device).value();
  const std::array cases{SelfTestCase{"only", network.graph(), network.inputs()}};
  const std::vector<SelfTestResult> results = run_self_test(cases, registry(), later, {});
  const vulkan::DiskCache cache(vulkan::DiskCache().folder() / "disguised");
  cache.clear();
  CHECK(store_faulty_kernels(cache, device.info(), results) == faulty);
  CHECK(store_faulty_kernels(cache, device.info(), {}) == faulty);
  avoid_faulty_kernels(cache, device.info(), later.capabilities);
  return later;
}

}  // namespace

TEST_CASE("before Vulkan 1.3, narrow types and subgroups come from their extensions", "[vulkan]") {
  const auto version = GENERATE(with_version<VK_API_VERSION_1_1>, with_version<VK_API_VERSION_1_2>);
  const Device device = open_disguised({STAND_IN(vkGetPhysicalDeviceProperties, version)}, true);
  const Gpu& older = DeviceAccess::gpu(device).value();
  const auto features = [](const Capabilities& own) {
    return std::tuple(own.storage8, own.storage16, own.float16, own.subgroup_size, own.rounds_halves);
  };
  CHECK(features(older.capabilities) == features(gpu().capabilities));
  CHECK(older.capabilities.matrices.empty());
  check_on(older, normalized_rows());
}

TEST_CASE("a device that cannot be asked for a size of subgroup keeps its shuffles", "[vulkan]") {
  if (!vulkan::is_lavapipe(gpu().device.info())) SKIP("only lavapipe is known to have one size of subgroup");
  const bool varies = GENERATE(false, true);
  const Device device = open_disguised(
      {STAND_IN(vkGetPhysicalDeviceProperties2, varies ? without_required_sizes<2> : without_required_sizes<1>),
       STAND_IN(vkCreateComputePipelines, create_without_required_size)},
      true);
  const Gpu& fixed = DeviceAccess::gpu(device).value();
  CHECK(fixed.capabilities.subgroup_size == gpu().capabilities.subgroup_size);
  CHECK(fixed.capabilities.half_matrix() == (varies ? std::nullopt : gpu().capabilities.half_matrix()));
  check_on(fixed, normalized_rows());
}

TEST_CASE("memory that is cached but not coherent is flushed and invalidated", "[vulkan]") {
  if (!vulkan::is_lavapipe(gpu().device.info())) SKIP("the disguise is made for lavapipe's one type of memory");
  const Device device = open_disguised(incoherent_memory(), false);
  const Gpu& incoherent = DeviceAccess::gpu(device).value();
  const Network network = normalized_rows();
  check_on(incoherent, network);
  CHECK_FALSE(shadows().empty());

  const Graph graph = network.graph();
  Context context(graph, registry(), incoherent, {});
  const std::vector outside{between(9, 10, {20}, DataType::int64).tensor.value()};
  CHECK_THROWS_WITH(context.run(outside), Catch::Matchers::ContainsSubstring("out of range"));
  check_close(context.run(network.inputs())[0], run_reference(graph, registry(), network.inputs())[0], 5e-3);
}

TEST_CASE("a kernel that fails the self-test gives way to another", "[vulkan]") {
  const Network network = single_node("MatMul", {}, {random({1, 24}), random({24, 8})});
  check_on(after_self_test(open_disguised(losing("gemv"), false), network, {"gemv.comp"}), network);
}

TEST_CASE("cooperative matrices that fail the self-test give way to scalars", "[vulkan]") {
  if (!gpu().capabilities.half_matrix()) SKIP("the device has no cooperative matrices");
  const Network network =
      single_node("MatMul", {}, {random({9, 23}, DataType::float16), random({23, 8}, DataType::float16)});
  check_on(after_self_test(open_disguised(losing("cooperative"), false), network, {"cooperative matrices"}), network);
}

TEST_CASE("a kernel that fails the self-test and has no other is refused", "[vulkan]") {
  const Network network = single_node("Softmax", {}, {random({3, 24})});
  const Gpu later = after_self_test(open_disguised(losing("softmax"), false), network, {"softmax.comp"});
  CHECK_THROWS_WITH(check_on(later, network),
                    Catch::Matchers::ContainsSubstring("softmax.comp, which has failed `hekla selftest`"));
}

#undef STAND_IN

}  // namespace hekla::test
