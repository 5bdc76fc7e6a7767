#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace hekla {

/// One of GGUF's quantized types, whose bytes a graph holds as they are in the file.
struct BlockFormat {
  std::string_view name;
  std::int64_t size = 0;  ///< The elements of a block.
  std::int64_t bytes = 0;
};

constexpr std::array<BlockFormat, 13> block_formats{{{"Q4_0", 32, 18},
                                                     {"Q4_1", 32, 20},
                                                     {"Q5_0", 32, 22},
                                                     {"Q5_1", 32, 24},
                                                     {"Q8_0", 32, 34},
                                                     {"Q2_K", 256, 84},
                                                     {"Q3_K", 256, 110},
                                                     {"Q4_K", 256, 144},
                                                     {"Q5_K", 256, 176},
                                                     {"Q6_K", 256, 210},
                                                     {"IQ4_NL", 32, 18},
                                                     {"IQ4_XS", 256, 136},
                                                     {"MXFP4", 32, 17}}};

/// Null if there is none of that name.
constexpr const BlockFormat* find_block_format(std::string_view name) {
  for (const BlockFormat& format : block_formats) {
    if (format.name == name) return &format;
  }
  return nullptr;
}

}  // namespace hekla
