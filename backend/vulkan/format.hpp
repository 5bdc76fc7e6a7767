#pragma once

#include <cstdint>
#include <string>

namespace hekla::vulkan {

/// What a channel's bits mean. A shader sees the last two as floats from 0 or -1 to 1.
enum class Number : std::uint8_t { real, signed_integer, unsigned_integer, unsigned_fraction, signed_fraction };

/// The form of an image's texels.
struct Format {
  Number number = Number::real;
  std::uint32_t bits = 32;
  std::uint32_t channels = 4;

  auto operator<=>(const Format&) const = default;
  [[nodiscard]] std::uint64_t bytes() const { return bits / 8 * channels; }
  /// As GLSL spells it, such as "rgba16f".
  [[nodiscard]] std::string name() const;
};

}  // namespace hekla::vulkan
