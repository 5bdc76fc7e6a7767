#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "hekla/device.hpp"

namespace hekla::tools {

/// As in "discrete GPU".
std::string_view kind_phrase(DeviceKind kind);

/// The device's name and, so that nobody takes its times for a GPU's, a remark if it runs on the CPU.
std::string device_phrase(const DeviceInfo& device);

/// As in "86.2 MiB".
std::string bytes_phrase(std::uint64_t bytes);

}  // namespace hekla::tools
