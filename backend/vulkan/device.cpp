#include "backend/vulkan/device.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "backend/base/formatted.hpp"
#include "backend/vulkan/context.hpp"
#include "backend/vulkan/memory_types.hpp"
#include "backend/vulkan/survey.hpp"

namespace hekla::vulkan {
namespace {

constexpr const char* validation_layer = "VK_LAYER_KHRONOS_validation";

VKAPI_ATTR vk::Bool32 VKAPI_CALL note_finding(vk::DebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                                              vk::DebugUtilsMessageTypeFlagsEXT /*types*/,
                                              const vk::DebugUtilsMessengerCallbackDataEXT* data, void* findings) {
  static_cast<Findings*>(findings)->add(data->pMessage);
  return vk::False;
}

void create_instance(Context& context) {
  const vk::ApplicationInfo application{.pEngineName = "Hekla", .apiVersion = context.api_version};
  vk::InstanceCreateInfo info{.pApplicationInfo = &application};
  const std::vector<vk::ExtensionProperties> offered = context.loader.enumerateInstanceExtensionProperties();
  std::vector<const char*> extensions;
  const auto enable = [&](const char* name, bool in_layer) {
    const bool found = (in_layer && context.validate) || std::ranges::any_of(offered, [&](const auto& own) {
                         return std::string_view(own.extensionName) == name;
                       });
    if (found) extensions.push_back(name);
    return found;
  };
  context.debug_names = enable(vk::EXTDebugUtilsExtensionName, true);
  // Otherwise the loader hides drivers that stand on another API.
  if (enable(vk::KHRPortabilityEnumerationExtensionName, false))
    info.flags = vk::InstanceCreateFlagBits::eEnumeratePortabilityKHR;

  const std::int32_t never = 0;
  const vk::Bool32 on = vk::True;
  using Type = vk::LayerSettingTypeEXT;
  const auto setting = [](const char* layer, const char* name, Type type, const void* value) {
    return vk::LayerSettingEXT{
        .pLayerName = layer, .pSettingName = name, .type = type, .valueCount = 1, .pValues = value};
  };
  // Metal's fast math knows no infinity or NaN. Without the last setting, synchronization validation ignores what
  // shaders read and write.
  const std::array settings{setting("MoltenVK", "MVK_CONFIG_FAST_MATH_ENABLED", Type::eInt32, &never),
                            setting(validation_layer, "validate_sync", Type::eBool32, &on),
                            setting(validation_layer, "syncval_shader_accesses_heuristic", Type::eBool32, &on)};
  const vk::LayerSettingsCreateInfoEXT layers{.settingCount = context.validate ? 3U : 1U, .pSettings = settings.data()};
  if (enable(vk::EXTLayerSettingsExtensionName, true)) info.setPNext(&layers);
  if (context.validate) info.setPEnabledLayerNames(validation_layer);
  context.instance = context.loader.createInstance(info.setPEnabledExtensionNames(extensions), context.callbacks());
  if (!context.validate) return;
  using Severity = vk::DebugUtilsMessageSeverityFlagBitsEXT;
  context.messenger =
      context.instance.createDebugUtilsMessengerEXT({.messageSeverity = Severity::eWarning | Severity::eError,
                                                     .messageType = vk::DebugUtilsMessageTypeFlagBitsEXT::eValidation,
                                                     .pfnUserCallback = note_finding,
                                                     .pUserData = &context.findings},
                                                    context.callbacks());
}

std::vector<Survey> find_devices(Context& context) {
  std::vector<Survey> surveys;
  std::string cause;
  try {
    create_instance(context);
    surveys = survey_devices(context);
  } catch (const vk::LayerNotPresentError&) {
    fail("validation was asked for, but {} is not installed", validation_layer);
  } catch (const vk::OutOfHostMemoryError& error) {
    fail_to("look for devices", error);
  } catch (const vk::Error& error) {
    cause = formatted(" ({})", error.what());
  }
  if (surveys.empty()) {
    fail("no Vulkan 1.1 device was found{}: install your GPU's Vulkan driver or, with no GPU, Mesa's lavapipe", cause);
  }
  return surveys;
}

std::vector<DeviceInfo> infos_of(std::span<const Survey> surveys) {
  std::vector<DeviceInfo> infos;
  for (const Survey& survey : surveys) infos.push_back(survey.info);
  return infos;
}

void create_allocator(Context& context) {
  const VmaVulkanFunctions functions{.vkGetInstanceProcAddr = context.loader.getDispatcher()->vkGetInstanceProcAddr,
                                     .vkGetDeviceProcAddr = context.instance.getDispatcher()->vkGetDeviceProcAddr};
  const VmaAllocatorCreateInfo info{
      .physicalDevice = *context.physical,
      .device = *context.device,
      .preferredLargeHeapBlockSize = VkDeviceSize{32} << 20,
      .pAllocationCallbacks = reinterpret_cast<const VkAllocationCallbacks*>(context.callbacks()),
      .pVulkanFunctions = &functions,
      .instance = *context.instance,
      .vulkanApiVersion = vk::ApiVersion11};
  VmaAllocator allocator = nullptr;
  const auto result = static_cast<vk::Result>(vmaCreateAllocator(&info, &allocator));
  if (result != vk::Result::eSuccess) fail("cannot create a memory allocator: {}", vk::to_string(result));
  context.allocator.reset(allocator);
}

std::vector<MappableType> mappable_types(const vk::raii::PhysicalDevice& physical) {
  using Flag = vk::MemoryPropertyFlagBits;
  const vk::PhysicalDeviceMemoryProperties memory = physical.getMemoryProperties();
  std::vector<MappableType> types;
  for (const vk::MemoryType& type : std::span(memory.memoryTypes).first(memory.memoryTypeCount)) {
    const auto has = [&](Flag flag) { return static_cast<bool>(type.propertyFlags & flag); };
    if (has(Flag::eHostVisible)) types.push_back({has(Flag::eHostCached), has(Flag::eHostCoherent)});
  }
  return types;
}

void take(Context& context, const Survey& chosen) {
  context.physical = chosen.physical;
  context.properties = chosen.properties;
  if (chosen.properties.apiVersion >= vk::ApiVersion13) {
    context.most_buffer_bytes = properties_of<vk::PhysicalDeviceMaintenance4Properties>(chosen.physical).maxBufferSize;
  }
  context.most_allocation_bytes =
      properties_of<vk::PhysicalDeviceMaintenance3Properties>(chosen.physical).maxMemoryAllocationSize;
  context.reports_budget = has_extension(chosen.physical, vk::EXTMemoryBudgetExtensionName);
  context.info = chosen.info;
  context.identity = chosen.identity;
  context.capabilities = chosen.capabilities;
  context.incoherent_transfers = caches_only_incoherently(mappable_types(chosen.physical));
  context.queue_family = chosen.queue_family;
  const std::uint32_t bits = chosen.physical.getQueueFamilyProperties()[chosen.queue_family].timestampValidBits;
  context.timestamp_bits = context.minimum ? 0 : bits;
}

/// Fills in a context as far as a host's instance and physical device tell.
void borrow(Context& context, VkInstance instance, VkPhysicalDevice physical, std::uint32_t api_version,
            std::optional<std::uint32_t> queue_family) {
  if (instance == nullptr || physical == nullptr) fail("the host's instance and physical device must both be given");
  context.borrowed = true;
  context.api_version = std::min(context.api_version, api_version);
  context.instance = vk::raii::Instance(context.loader, instance);
  const std::optional<Survey> survey = survey_device(context, {context.instance, physical}, queue_family);
  if (!survey) fail("Hekla needs Vulkan 1.1, of the instance too, and a queue family that can compute");
  take(context, *survey);
}

}  // namespace

std::vector<DeviceInfo> list_devices() {
  Context context({});
  return infos_of(find_devices(context));
}

DeviceWishes wishes_for(VkInstance instance, VkPhysicalDevice physical, std::uint32_t api_version,
                        const DeviceOptions& options) {
  Context context(options);
  return attempt("examine the host's device", [&] {
    borrow(context, instance, physical, api_version, std::nullopt);
    return wishes_of(context);
  });
}

Device::Device(const std::function<std::size_t(std::span<const DeviceInfo>)>& choose, const DeviceOptions& options,
               bool validate)
    : context_(owned_by_process(new Context(options))) {
  Context& context = *context_;
  context.validate = validate;
  const std::vector<Survey> surveys = find_devices(context);
  take(context, surveys.at(choose(infos_of(surveys))));
  attempt("open " + context.info.name, [&] {
    const DeviceWishes wishes = wishes_of(context);
    const float priority = 1;
    const vk::DeviceQueueCreateInfo queue{
        .queueFamilyIndex = context.queue_family, .queueCount = 1, .pQueuePriorities = &priority};
    const auto info =
        vk::DeviceCreateInfo{.pNext = wishes.features.get()}.setQueueCreateInfos(queue).setPEnabledExtensionNames(
            wishes.extensions);
    context.device = context.physical.createDevice(info, context.callbacks());
    context.queue = context.device.getQueue(context.queue_family, 0);
    keep_to_enabled(context, info);
  });
  create_allocator(context);
}

Device::Device(const HostDevice& host, const DeviceOptions& options)
    : context_(owned_by_process(new Context(options))) {
  if (host.device == nullptr || host.queue == nullptr || host.create_info == nullptr) {
    fail("the host's device, its queue and its VkDeviceCreateInfo must all be given");
  }
  Context& context = *context_;
  context.lock_queue = host.lock_queue;
  context.unlock_queue = host.unlock_queue;
  attempt("adopt the host's device", [&] {
    borrow(context, host.instance, host.physical_device, host.api_version, host.queue_family);
    context.device = vk::raii::Device(context.physical, host.device);
    context.queue = vk::raii::Queue(context.device, host.queue);
    keep_to_enabled(context, *host.create_info);
  });
  create_allocator(context);
}

void Device::check_process() const { context_->origin.check(); }

const DeviceInfo& Device::info() const { return context_->info; }
const Capabilities& Device::capabilities() const { return context_->capabilities; }

std::uint64_t Device::buffer_bytes() const {
  return std::min(context_->most_buffer_bytes, context_->most_allocation_bytes);
}

std::uint64_t Device::free_bytes() const { return context_->free_bytes(); }

}  // namespace hekla::vulkan
