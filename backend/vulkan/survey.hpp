#pragma once

#include "backend/vulkan/context.hpp"

namespace hekla::vulkan {

/// What a physical device offers. The capabilities that are plain features wait until those are enabled.
struct Survey {
  vk::raii::PhysicalDevice physical;
  /// Less than the device has, where the context says so.
  vk::PhysicalDeviceProperties properties;
  DeviceInfo info;
  DeviceIdentity identity;
  Capabilities capabilities;
  std::uint32_t queue_family = 0;
};

template <class Properties>
Properties properties_of(const vk::raii::PhysicalDevice& physical) {
  return physical.getProperties2<vk::PhysicalDeviceProperties2, Properties>().template get<Properties>();
}

bool has_extension(const vk::raii::PhysicalDevice& physical, std::string_view name);

/// Nothing unless the device has Vulkan 1.1 and the queue family can compute. Without one, the best is taken.
std::optional<Survey> survey_device(const Context& context, const vk::raii::PhysicalDevice& physical,
                                    std::optional<std::uint32_t> queue_family = {});

/// All of the context's instance, best first.
std::vector<Survey> survey_devices(const Context& context);

}  // namespace hekla::vulkan
