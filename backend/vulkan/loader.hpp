#pragma once

#include "hekla/device.hpp"

namespace hekla::vulkan {

/// The `vkGetInstanceProcAddr` of the machine's Vulkan loader, which then stays loaded. Throws if there is none.
VulkanEntry open_loader();

}  // namespace hekla::vulkan
