// A stand-in for a host's renderer: plain Vulkan under the validation layers, which knows nothing of Hekla.
#pragma once

#include <vulkan/vulkan_core.h>

#include <array>
#include <atomic>
#include <functional>
#include <iostream>
#include <mutex>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

class Engine {
 public:
  static constexpr std::uint32_t api_version = VK_API_VERSION_1_3;

  /// Memory that the host can reach.
  struct Buffer {
    VkBuffer handle = VK_NULL_HANDLE;
    std::span<std::byte> bytes;
  };

  VkInstance instance = VK_NULL_HANDLE;
  VkPhysicalDevice physical_device = VK_NULL_HANDLE;
  VkDevice device = VK_NULL_HANDLE;
  std::uint32_t queue_family = 0;
  VkQueue queue = VK_NULL_HANDLE;
  std::mutex queue_mutex;
  VkDeviceCreateInfo device_info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO};

  /// Counts the validation layers' messages in `complaints`, also those about its own end.
  explicit Engine(std::atomic<int>& complaints) {
    const char* const layer = "VK_LAYER_KHRONOS_validation";
    const std::array extensions{VK_EXT_DEBUG_UTILS_EXTENSION_NAME, VK_EXT_LAYER_SETTINGS_EXTENSION_NAME};
    const VkBool32 on = VK_TRUE;
    const VkLayerSettingEXT setting{layer, "validate_sync", VK_LAYER_SETTING_TYPE_BOOL32_EXT, 1, &on};
    const VkLayerSettingsCreateInfoEXT settings{VK_STRUCTURE_TYPE_LAYER_SETTINGS_CREATE_INFO_EXT, nullptr, 1, &setting};
    const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = api_version};
    const VkInstanceCreateInfo info{VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                    &settings,
                                    0,
                                    &application,
                                    1,
                                    &layer,
                                    extensions.size(),
                                    extensions.data()};
    check(vkCreateInstance(&info, nullptr, &instance));
    undo_.emplace_back([this] { vkDestroyInstance(instance, nullptr); });
    listen(complaints);

    std::uint32_t count = 1;
    check(vkEnumeratePhysicalDevices(instance, &count, &physical_device));
    std::array<VkQueueFamilyProperties, 16> families{};
    count = families.size();
    vkGetPhysicalDeviceQueueFamilyProperties(physical_device, &count, families.data());
    while ((families.at(queue_family).queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) ++queue_family;
  }
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  Engine(Engine&&) = delete;
  Engine& operator=(Engine&&) = delete;
  ~Engine() {
    for (const auto& undo : undo_ | std::views::reverse) undo();
  }

  void create_device(const void* features, std::span<const char* const> extensions) {
    queue_info_.queueFamilyIndex = queue_family;
    device_info.pNext = features;
    device_info.queueCreateInfoCount = 1;
    device_info.pQueueCreateInfos = &queue_info_;
    device_info.enabledExtensionCount = extensions.size();
    device_info.ppEnabledExtensionNames = extensions.data();
    check(vkCreateDevice(physical_device, &device_info, nullptr, &device));
    undo_.emplace_back([this] { vkDestroyDevice(device, nullptr); });
    vkGetDeviceQueue(device, queue_family, 0, &queue);
    pool_ = make(
        vkCreateCommandPool, vkDestroyCommandPool,
        VkCommandPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = queue_family});
  }

  Buffer make_buffer(std::size_t size) {
    const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                  .size = size,
                                  .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer buffer = make(vkCreateBuffer, vkDestroyBuffer, info);
    VkMemoryRequirements needs{};
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    VkDeviceMemory memory = allocate(needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    check(vkBindBufferMemory(device, buffer, memory, 0));
    void* mapped = nullptr;
    check(vkMapMemory(device, memory, 0, size, 0, &mapped));
    return {buffer, {static_cast<std::byte*>(mapped), size}};
  }

  VkImage make_image(VkFormat format, VkExtent2D extent) {
    const VkImageCreateInfo info{.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                                 .imageType = VK_IMAGE_TYPE_2D,
                                 .format = format,
                                 .extent = {extent.width, extent.height, 1},
                                 .mipLevels = 1,
                                 .arrayLayers = 1,
                                 .samples = VK_SAMPLE_COUNT_1_BIT,
                                 .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT};
    VkImage image = make(vkCreateImage, vkDestroyImage, info);
    VkMemoryRequirements needs{};
    vkGetImageMemoryRequirements(device, image, &needs);
    check(vkBindImageMemory(device, image, allocate(needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT), 0));
    return image;
  }

  VkSemaphore make_timeline() {
    const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                         .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    return make(vkCreateSemaphore, vkDestroySemaphore,
                VkSemaphoreCreateInfo{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type});
  }

  VkCommandBuffer begin() {
    const VkCommandBufferAllocateInfo info{
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool_, .commandBufferCount = 1};
    VkCommandBuffer commands = VK_NULL_HANDLE;
    check(vkAllocateCommandBuffers(device, &info, &commands));
    const VkCommandBufferBeginInfo start{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    check(vkBeginCommandBuffer(commands, &start));
    return commands;
  }

  /// Leaves the image in the general layout.
  static void upload(VkCommandBuffer commands, const Buffer& from, VkImage to, VkExtent2D extent) {
    const VkImageMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                       .dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                       .newLayout = VK_IMAGE_LAYOUT_GENERAL,
                                       .image = to,
                                       .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, nullptr, 0,
                         nullptr, 1, &barrier);
    const VkBufferImageCopy region = whole(extent);
    vkCmdCopyBufferToImage(commands, from.handle, to, VK_IMAGE_LAYOUT_GENERAL, 1, &region);
  }

  static void download(VkCommandBuffer commands, VkImage from, const Buffer& to, VkExtent2D extent) {
    const VkBufferImageCopy region = whole(extent);
    vkCmdCopyImageToBuffer(commands, from, VK_IMAGE_LAYOUT_GENERAL, to.handle, 1, &region);
    const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_TRANSFER_WRITE_BIT,
                                  VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0,
                         nullptr, 0, nullptr);
  }

  /// With a timeline, it starts once that is at `step`, and then takes it to the next.
  void submit(VkCommandBuffer commands, VkSemaphore timeline = VK_NULL_HANDLE, std::uint64_t step = 0) {
    check(vkEndCommandBuffer(commands));
    const std::uint64_t next = step + 1;
    const std::uint32_t count = timeline == VK_NULL_HANDLE ? 0 : 1;
    const VkPipelineStageFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    const VkTimelineSemaphoreSubmitInfo values{
        VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, nullptr, count, &step, count, &next};
    const VkSubmitInfo info{
        VK_STRUCTURE_TYPE_SUBMIT_INFO, &values, count, &timeline, &stages, 1, &commands, count, &timeline};
    const std::scoped_lock lock(queue_mutex);
    check(vkQueueSubmit(queue, 1, &info, VK_NULL_HANDLE));
  }

  void wait() {
    const std::scoped_lock lock(queue_mutex);
    check(vkQueueWaitIdle(queue));
  }

 private:
  static void check(VkResult result) {
    if (result < 0) throw std::runtime_error("a Vulkan call failed with " + std::to_string(result));
  }

  static VkBufferImageCopy whole(VkExtent2D extent) {
    return {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, .imageExtent = {extent.width, extent.height, 1}};
  }

  template <class Info, class Handle>
  Handle make(VkResult (*create)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
              void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*), const Info& info) {
    Handle handle = VK_NULL_HANDLE;
    check(create(device, &info, nullptr, &handle));
    undo_.emplace_back([=, this] { destroy(device, handle, nullptr); });
    return handle;
  }

  VkDeviceMemory allocate(const VkMemoryRequirements& needs, VkMemoryPropertyFlags wanted) {
    VkPhysicalDeviceMemoryProperties memory{};
    vkGetPhysicalDeviceMemoryProperties(physical_device, &memory);
    std::uint32_t type = 0;
    while ((needs.memoryTypeBits >> type & 1) == 0 || (memory.memoryTypes[type].propertyFlags & wanted) != wanted)
      ++type;
    return make(vkAllocateMemory, vkFreeMemory,
                VkMemoryAllocateInfo{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size, type});
  }

  void listen(std::atomic<int>& complaints) {
    const VkDebugUtilsMessengerCreateInfoEXT info{
        .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
        .messageSeverity =
            VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
        .pfnUserCallback =
            [](auto, auto, const VkDebugUtilsMessengerCallbackDataEXT* data, void* count) {
              std::cerr << data->pMessage << '\n';
              ++*static_cast<std::atomic<int>*>(count);
              return VK_FALSE;
            },
        .pUserData = &complaints};
    const auto create = reinterpret_cast<PFN_vkCreateDebugUtilsMessengerEXT>(
        vkGetInstanceProcAddr(instance, "vkCreateDebugUtilsMessengerEXT"));
    const auto destroy = reinterpret_cast<PFN_vkDestroyDebugUtilsMessengerEXT>(
        vkGetInstanceProcAddr(instance, "vkDestroyDebugUtilsMessengerEXT"));
    VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
    check(create(instance, &info, nullptr, &messenger));
    undo_.emplace_back([=, this] { destroy(instance, messenger, nullptr); });
  }

  static constexpr float priority = 1;
  VkDeviceQueueCreateInfo queue_info_{
      .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &priority};
  VkCommandPool pool_ = VK_NULL_HANDLE;
  std::vector<std::function<void()>> undo_;
};
