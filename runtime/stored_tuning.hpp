#pragma once

#include "backend/vulkan/capabilities.hpp"
#include "hekla/device.hpp"

namespace hekla {

/// What has been measured on this device with this driver, from the cache folder. Null if nothing has.
std::shared_ptr<const Tuning> load_tuning(const DeviceInfo& device);

/// Adds to it, and replaces what it holds for the same tasks. Throws if the cache folder cannot be written.
void store_tuning(const DeviceInfo& device, Tuning tuning);

}  // namespace hekla
