#pragma once

#include "hekla/device.hpp"

namespace hekla::vulkan {

/// Mesa's driver for the CPU gives the name of its rasterizer as its own.
inline bool is_lavapipe(const DeviceInfo& device) { return device.name.starts_with("llvmpipe"); }

}  // namespace hekla::vulkan
