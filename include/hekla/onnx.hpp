#pragma once

#include <filesystem>

#include "hekla/model.hpp"

namespace hekla {

/// Reads an `.onnx` file and any external data beside it. Lives in the library `hekla::onnx`.
Model load_onnx(const std::filesystem::path& path);

}  // namespace hekla
