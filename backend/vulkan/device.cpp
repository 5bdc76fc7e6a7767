#include "backend/vulkan/device.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "backend/vulkan/context.hpp"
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
  const vk::ApplicationInfo application{.pEngineName = "Hekla", .apiVersion = vk::ApiVersion13};
  vk::InstanceCreateInfo info{.pApplicationInfo = &application};
  context.debug_names = context.validate ||
                        std::ranges::any_of(context.loader.enumerateInstanceExtensionProperties(), [](const auto& own) {
                          return std::string_view(own.extensionName) == vk::EXTDebugUtilsExtensionName;
                        });
  const std::array extensions{vk::EXTDebugUtilsExtensionName, vk::EXTLayerSettingsExtensionName};
  if (!context.validate) {
    if (context.debug_names) info.setPEnabledExtensionNames(extensions[0]);
    context.instance = context.loader.createInstance(info, context.callbacks());
    return;
  }
  const vk::Bool32 on = vk::True;
  const auto enable = [&](const char* name) {
    return vk::LayerSettingEXT{.pLayerName = validation_layer,
                               .pSettingName = name,
                               .type = vk::LayerSettingTypeEXT::eBool32,
                               .valueCount = 1,
                               .pValues = &on};
  };
  // Without the second setting, synchronization validation ignores what shaders read and write.
  const std::array settings{enable("validate_sync"), enable("syncval_shader_accesses_heuristic")};
  const auto layer = vk::LayerSettingsCreateInfoEXT{}.setSettings(settings);
  info.setPNext(&layer).setPEnabledLayerNames(validation_layer).setPEnabledExtensionNames(extensions);
  context.instance = context.loader.createInstance(info, context.callbacks());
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
    surveys = survey_devices(context.instance);
  } catch (const vk::LayerNotPresentError&) {
    fail("validation was asked for, but {} is not installed", validation_layer);
  } catch (const vk::Error& error) {
    cause = std::format(" ({})", error.what());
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
  const VmaAllocatorCreateInfo info{
      .physicalDevice = *context.physical,
      .device = *context.device,
      .preferredLargeHeapBlockSize = VkDeviceSize{32} << 20,
      .pAllocationCallbacks = reinterpret_cast<const VkAllocationCallbacks*>(context.callbacks()),
      .instance = *context.instance,
      .vulkanApiVersion = vk::ApiVersion11};
  VmaAllocator allocator = nullptr;
  const auto result = static_cast<vk::Result>(vmaCreateAllocator(&info, &allocator));
  if (result != vk::Result::eSuccess) fail("cannot create a memory allocator: {}", vk::to_string(result));
  context.allocator.reset(allocator);
}

}  // namespace

void Findings::add(std::string_view message) {
  const std::scoped_lock lock(mutex_);
  messages_.append("\n").append(message);
}

void Findings::throw_any() {
  const std::scoped_lock lock(mutex_);
  if (!messages_.empty()) fail("the validation layers report:{}", std::exchange(messages_, {}));
}

void Context::check_allocation(VkResult result, std::uint64_t bytes) const {
  if (result == VK_SUCCESS) return;
  fail("cannot allocate {} MiB on {}, which has {} MiB: {}", (bytes >> 20) + 1, info.name, info.memory_bytes >> 20,
       vk::to_string(static_cast<vk::Result>(result)));
}

std::vector<DeviceInfo> list_devices() {
  Context context;
  return infos_of(find_devices(context));
}

Device::Device(const std::function<std::size_t(std::span<const DeviceInfo>)>& choose, const DeviceOptions& options,
               bool validate)
    : context_(std::make_shared<Context>()) {
  Context& context = *context_;
  context.validate = validate;
  if (options.allocation_callbacks != nullptr)
    context.host_callbacks = std::bit_cast<vk::AllocationCallbacks>(*options.allocation_callbacks);
  if (options.descriptor_batch == 0) fail("a batch of descriptor sets cannot be empty");
  context.descriptor_batch = options.descriptor_batch;
  const std::vector<Survey> surveys = find_devices(context);
  const Survey& chosen = surveys.at(choose(infos_of(surveys)));
  context.physical = chosen.physical;
  context.properties = chosen.physical.getProperties();
  context.info = chosen.info;
  context.capabilities = chosen.capabilities;
  context.queue_family = chosen.queue_family;
  context.timestamp_bits = chosen.physical.getQueueFamilyProperties()[chosen.queue_family].timestampValidBits;
  attempt("open " + chosen.info.name, [&] { create_device(context); });
  create_allocator(context);
}

const DeviceInfo& Device::info() const { return context_->info; }
const Capabilities& Device::capabilities() const { return context_->capabilities; }

}  // namespace hekla::vulkan
