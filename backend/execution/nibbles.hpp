#pragma once

#include <cstddef>
#include <cstdint>

namespace hekla {

// Elements of four bits lie two to a byte, the first in the low half, as ONNX has them.

inline unsigned nibble_at(const std::byte* bytes, std::int64_t index) {
  return std::to_integer<unsigned>(bytes[index / 2]) >> (index % 2 * 4) & 0xFU;
}

inline int signed_nibble_at(const std::byte* bytes, std::int64_t index) {
  return static_cast<int>(nibble_at(bytes, index) ^ 8U) - 8;
}

/// Stores the low four bits of `value`.
inline void set_nibble(std::byte* bytes, std::int64_t index, unsigned value) {
  const auto shift = static_cast<unsigned>(index % 2 * 4);
  bytes[index / 2] = (bytes[index / 2] & ~(std::byte{0xF} << shift)) | (static_cast<std::byte>(value & 0xFU) << shift);
}

}  // namespace hekla
