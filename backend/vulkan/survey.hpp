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

/// The devices that have Vulkan 1.1 and a compute queue, best first.
std::vector<Survey> survey_devices(const vk::raii::Instance& instance);

}  // namespace hekla::vulkan
