/* The C API for a host that has a Vulkan device of its own. hekla/vulkan.hpp says more about each call. */
#pragma once

/* NOLINTBEGIN(modernize-*): this is C. */
#include <vulkan/vulkan_core.h>

#include "hekla/hekla.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The features and extensions that Hekla would like, of those that a physical device has. It needs none of them. */
typedef struct hekla_wishes hekla_wishes;
HEKLA_API hekla_status hekla_wishes_create(VkInstance instance, VkPhysicalDevice physical_device, uint32_t api_version,
                                           const hekla_device_options* options, hekla_wishes** wishes);
/* For the pNext of a VkDeviceCreateInfo. The host may change this chain, and add to it. */
HEKLA_API VkPhysicalDeviceFeatures2* hekla_wishes_features(hekla_wishes* wishes);
HEKLA_API const char* const* hekla_wishes_extensions(const hekla_wishes* wishes, size_t* count);
HEKLA_API void hekla_wishes_free(hekla_wishes* wishes);

/* The handles must outlive everything that Hekla makes on them, a run's outputs included. */
typedef struct hekla_host_device {
  size_t size;
  VkInstance instance;
  uint32_t api_version; /* That of the instance's VkApplicationInfo. */
  uint32_t queue_family;
  VkPhysicalDevice physical_device;
  VkDevice device;
  const VkDeviceCreateInfo* create_info; /* Hekla uses only what this enables. */
  VkQueue queue;
  /* If given, called with `user` before and after each of Hekla's submissions. */
  void (*lock_queue)(void* user);
  void (*unlock_queue)(void* user);
  void* user;
} hekla_host_device;

HEKLA_API hekla_status hekla_device_adopt(const hekla_host_device* host, const hekla_device_options* options,
                                          hekla_device** device);

/* An input or an output, by the name in `tensor`: an image if that is set; else a buffer, with the tensor's type and
 * shape; else the tensor's data, as an input that never changes. Images and buffers need a transfer usage. */
typedef struct hekla_resource {
  size_t size;
  hekla_tensor tensor;
  VkBuffer buffer;
  VkDeviceSize offset;
  VkImage image;
  VkFormat format;
  VkExtent2D extent;
  VkImageLayout layout_before; /* An image needs both layouts. Only an output's may be undefined before. */
  VkImageLayout layout_after;
} hekla_resource;

typedef struct hekla_timeline_point {
  VkSemaphore semaphore;
  uint64_t value;
} hekla_timeline_point;

/* A run between the host's resources, recorded once and executed any number of times. */
typedef struct hekla_device_run hekla_device_run;
HEKLA_API hekla_status hekla_device_run_create(hekla_session* session, const hekla_resource* inputs, size_t input_count,
                                               const hekla_resource* outputs, size_t output_count,
                                               hekla_device_run** run);
HEKLA_API hekla_status hekla_device_run_submit(hekla_device_run* run, const hekla_timeline_point* waits,
                                               size_t wait_count, const hekla_timeline_point* signals,
                                               size_t signal_count);
HEKLA_API hekla_status hekla_device_run_record(const hekla_device_run* run, VkCommandBuffer commands);
/* Fails if an execution that has finished since the last check met bad data. */
HEKLA_API hekla_status hekla_device_run_check(const hekla_device_run* run);
HEKLA_API void hekla_device_run_free(hekla_device_run* run);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */
