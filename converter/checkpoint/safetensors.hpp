#pragma once

#include "converter/checkpoint/weights.hpp"

namespace hekla::checkpoint {

/// Adds one file's tensors to `weights`, without those that play no part in decoding text.
void read_safetensors(const MappedFile& file, Weights& weights);

/// The same for a folder's `model.safetensors`, or else for the files that `model.safetensors.index.json` names.
void read_safetensors_folder(const std::filesystem::path& folder, Weights& weights);

}  // namespace hekla::checkpoint
