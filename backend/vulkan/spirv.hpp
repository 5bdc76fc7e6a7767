#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#define SPV_ENABLE_UTILITY_CODE
#include <glslang/SPIRV/spirv.hpp11>

namespace hekla::vulkan {

template <class Enumeration>
constexpr std::uint32_t word_of(Enumeration value) {
  return static_cast<std::uint32_t>(value);
}

struct Instruction {
  spv::Op op = spv::Op::OpNop;
  std::uint32_t result = 0;
  std::uint32_t type = 0;
  /// Counted from the one with the opcode. They are those of the module.
  std::span<const std::uint32_t> words;
  /// The other results that it refers to.
  std::vector<std::uint32_t> ids;

  /// The string that starts at a word.
  [[nodiscard]] std::string text(std::size_t first) const { return reinterpret_cast<const char*>(&words[first]); }
};

/// The instructions of a valid module.
std::vector<Instruction> parse_spirv(std::span<const std::uint32_t> spirv);

/// The same module, with its block of push constants as the uniform buffer at binding 0 of `set`.
std::vector<std::uint32_t> move_push_constants(std::span<const std::uint32_t> spirv, std::uint32_t set);

/// Takes back the module's requests to unroll loops.
void keep_loops_rolled(std::span<std::uint32_t> spirv);

}  // namespace hekla::vulkan
