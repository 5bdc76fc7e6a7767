#pragma once

#include "backend/vulkan/context.hpp"

namespace hekla::vulkan {

/// What a physical device offers.
struct Survey {
  vk::raii::PhysicalDevice physical;
  DeviceInfo info;
  Capabilities capabilities;
  std::uint32_t queue_family = 0;
};

template <class Properties>
Properties properties_of(const vk::raii::PhysicalDevice& physical) {
  return physical.getProperties2<vk::PhysicalDeviceProperties2, Properties>().template get<Properties>();
}

bool has_extension(const vk::raii::PhysicalDevice& physical, std::string_view name);

/// The devices that have Vulkan 1.1 and a compute queue, best first.
std::vector<Survey> survey_devices(const vk::raii::Instance& instance);

}  // namespace hekla::vulkan
