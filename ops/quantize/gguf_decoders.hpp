#pragma once

#include <vector>

#include "backend/execution/weight_format.hpp"

namespace hekla {

/// The elements in a block of any of these formats, as the device holds it.
constexpr std::int64_t gguf_device_block = 256;

/// How the device holds one of GGUF's formats, so that each field can be read in aligned words. A file's block of 256
/// is only padded. Blocks of 32 are taken eight at a time: the first field of all eight, then the second, and so on.
struct GgufDecoder {
  BlockDecoder decoder;
  std::vector<std::int64_t> field_bytes;  ///< In a file's block. Empty for a block of 256.
};

/// For a name in `block_formats`, other than Q4_0 and Q8_0, which are affine.
const GgufDecoder& gguf_decoder(std::string_view format);

}  // namespace hekla
