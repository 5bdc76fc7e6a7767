#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace hekla {

/// A hash long enough to stand for the bytes that it was made from.
using Digest = std::array<std::uint64_t, 2>;

Digest digest_of(std::span<const std::byte> bytes);
inline Digest digest_of(std::string_view text) { return digest_of(std::as_bytes(std::span(text))); }

}  // namespace hekla
