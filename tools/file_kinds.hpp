#pragma once

#include <filesystem>
#include <string_view>

#include "hekla/model.hpp"
#include "hekla/operator.hpp"

namespace hekla::tools {

/// Whether the path ends in the lower-case `extension`, in any case.
bool has_extension(const std::filesystem::path& path, std::string_view extension);

/// Loads a `.hekla`, ONNX or GGUF file, or a folder of safetensors, whichever it is.
Model load_model(const std::filesystem::path& path);

/// The same, and throws a list of all parts of the model that are known not to run.
Model load_runnable_model(const std::filesystem::path& path, std::span<const Operator> operators);

}  // namespace hekla::tools
