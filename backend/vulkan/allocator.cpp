// The one translation unit that holds VulkanMemoryAllocator's code.
#define VMA_IMPLEMENTATION
#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_VULKAN_VERSION 1001000
#include <vk_mem_alloc.h>
