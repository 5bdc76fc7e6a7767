#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backend/base/arithmetic.hpp"

namespace hekla {

static_assert(std::endian::native == std::endian::little, "weights are mapped as they lie in the file");

/// The first bytes of a `.hekla` file. A transfer that rewrites line ends, or drops the eighth bit, changes them.
constexpr std::array<std::uint8_t, 8> file_magic{0x89, 'H', 'E', 'K', 'L', 'A', '\r', '\n'};

constexpr std::uint64_t weight_alignment = 64;

constexpr std::uint64_t align_for_weights(std::uint64_t offset) { return round_up(offset, weight_alignment); }

bool has_file_magic(std::span<const std::byte> file);

/// Throws for what a failed download leaves in place of a file: nothing, a Git LFS pointer or a web page.
void refuse_placeholder(std::span<const std::byte> file);

}  // namespace hekla
