#pragma once

#include <filesystem>
#include <string>

#include "hekla/model.hpp"

namespace hekla {

/// Whether a path is a GGUF file, or a folder with safetensors files. These three live in the library `hekla::onnx`.
HEKLA_API bool is_checkpoint(const std::filesystem::path& path);

/// Makes a decoder's graph around the mapped weights of a GGUF file, any part of a split one, or a folder with
/// `config.json` and safetensors files.
HEKLA_API Model load_checkpoint(const std::filesystem::path& path);

/// A GGUF file's keys and values, with its vocabulary and chat template, as a JSON object.
HEKLA_API std::string gguf_metadata(const std::filesystem::path& path);

}  // namespace hekla
