#pragma once

#include <filesystem>

#include "hekla/model.hpp"

namespace hekla {

/// Reads an `.onnx` file and any external data beside it. Lives in the library `hekla::onnx`.
HEKLA_API Model load_onnx(const std::filesystem::path& path);
/// Copies the contents of such a file, which must hold its own weights.
HEKLA_API Model load_onnx(std::span<const std::byte> bytes);

/// For a `Generator`: a model's file or its folder, with the end tokens and the context that the files there give.
HEKLA_API Model load_decoder(const std::filesystem::path& path);

}  // namespace hekla
