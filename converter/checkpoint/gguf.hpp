#pragma once

#include "converter/checkpoint/settings.hpp"
#include "converter/checkpoint/weights.hpp"

namespace hekla::checkpoint {

bool has_gguf_magic(std::span<const std::byte> file);

/// Adds one file's tensors to `weights`, and returns its metadata.
Json read_gguf(const MappedFile& file, Weights& weights);

/// The same for a file or, if it is one part of several, for all of them. The first has the metadata.
Json read_gguf_parts(const std::filesystem::path& path, Weights& weights);

}  // namespace hekla::checkpoint
