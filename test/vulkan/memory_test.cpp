#include <vulkan/vulkan.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "runtime/reference.hpp"
#include "test/harness.hpp"

namespace hekla::test {
namespace {

constexpr std::uint64_t largest_allocation = 40'000;
constexpr std::uint64_t budget_bytes = 200 << 20;

/// Calls `change` on the structure of that type in a chain, if there is one.
template <class Structure>
void change_in(void* chain, VkStructureType type, const auto& change) {
  for (auto* next = static_cast<VkBaseOutStructure*>(chain); next != nullptr; next = next->pNext) {
    if (next->sType == type) change(*reinterpret_cast<Structure*>(next));
  }
}

PFN_vkVoidFunction with_small_allocations(VkInstance instance, const char* name) {
  if (std::string_view(name) != "vkGetPhysicalDeviceProperties2") return vkGetInstanceProcAddr(instance, name);
  const PFN_vkGetPhysicalDeviceProperties2 lowered = [](VkPhysicalDevice physical, VkPhysicalDeviceProperties2* all) {
    vkGetPhysicalDeviceProperties2(physical, all);
    change_in<VkPhysicalDeviceMaintenance3Properties>(
        all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES,
        [](auto& limits) { limits.maxMemoryAllocationSize = largest_allocation; });
  };
  return reinterpret_cast<PFN_vkVoidFunction>(lowered);
}

bool offers_memory_budget(VkPhysicalDevice physical) {
  std::uint32_t count = 0;
  vkEnumerateDeviceExtensionProperties(physical, nullptr, &count, nullptr);
  std::vector<VkExtensionProperties> extensions(count);
  vkEnumerateDeviceExtensionProperties(physical, nullptr, &count, extensions.data());
  return std::ranges::any_of(extensions, [](const VkExtensionProperties& extension) {
    return std::string_view(extension.extensionName) == VK_EXT_MEMORY_BUDGET_EXTENSION_NAME;
  });
}

/// The device whose memory `as_crowded_discrete_gpu` has described last.
VkPhysicalDevice& crowded_device() {
  static VkPhysicalDevice shared = nullptr;
  return shared;
}

PFN_vkVoidFunction as_crowded_discrete_gpu(VkInstance instance, const char* name) {
  const PFN_vkGetPhysicalDeviceProperties discrete = [](VkPhysicalDevice physical, VkPhysicalDeviceProperties* all) {
    vkGetPhysicalDeviceProperties(physical, all);
    all->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  };
  const PFN_vkGetPhysicalDeviceMemoryProperties2 crowded = [](VkPhysicalDevice physical,
                                                              VkPhysicalDeviceMemoryProperties2* all) {
    vkGetPhysicalDeviceMemoryProperties2(physical, all);
    crowded_device() = physical;
    std::size_t local = 0;
    while ((all->memoryProperties.memoryHeaps[local].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) == 0) ++local;
    change_in<VkPhysicalDeviceMemoryBudgetPropertiesEXT>(
        all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT, [local](auto& heaps) {
          std::ranges::fill(heaps.heapBudget, 0);
          std::ranges::fill(heaps.heapUsage, budget_bytes / 2);
          heaps.heapBudget[local] = budget_bytes;
        });
  };
  if (std::string_view(name) == "vkGetPhysicalDeviceProperties") return reinterpret_cast<PFN_vkVoidFunction>(discrete);
  if (std::string_view(name) == "vkGetPhysicalDeviceMemoryProperties2")
    return reinterpret_cast<PFN_vkVoidFunction>(crowded);
  return vkGetInstanceProcAddr(instance, name);
}

}  // namespace

TEST_CASE("the arena takes several buffers where one would be too large", "[vulkan][memory]") {
  Network n;
  const auto matmul = [&](const std::string& x) { return n.add("MatMul", {x, n.add(weight(random({16, 16})))}); };
  const std::string first = matmul(n.add(random({400, 16})));
  n.add("Add", {matmul(matmul(n.add("Tanh", {first}))), first});
  const Graph graph = n.graph();
  const Device device = DeviceAccess::open({}, {.get_instance_proc_addr = with_small_allocations}, true);
  Context context(graph, registry(), DeviceAccess::gpu(device).value(), {});
  check_close(context.run(n.inputs())[0], run_reference(graph, registry(), n.inputs())[0], 1e-4);
  const Plan& plan = *context.plans()[0];
  CHECK(plan.arena_buffers.size() >= 3);
  CHECK(std::ranges::max(plan.arena_buffers) <= largest_allocation);
  CHECK(context.statistics().activation_bytes == plan.arena_bytes());
}

TEST_CASE("a discrete GPU refuses what is past its budget, where its driver would spill", "[vulkan][memory]") {
  const vulkan::Device device([](auto /*devices*/) { return 0; }, {.get_instance_proc_addr = as_crowded_discrete_gpu},
                              false);
  const std::uint64_t free_bytes = device.free_bytes();
  if (!offers_memory_budget(crowded_device())) SKIP("the device lacks VK_EXT_memory_budget");
  REQUIRE(free_bytes == budget_bytes / 2);
  CHECK(allocate(device, budget_bytes / 2, vulkan::Memory::device, "enough").size == budget_bytes / 2);
  CHECK_THROWS_WITH(allocate(device, budget_bytes / 2 + 1, vulkan::Memory::device, "too much"),
                    Catch::Matchers::StartsWith("cannot allocate 101 MiB"));
}

}  // namespace hekla::test
