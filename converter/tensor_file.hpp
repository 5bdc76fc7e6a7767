#pragma once

#include <filesystem>

#include "hekla/tensor.hpp"

namespace hekla {

/// Reads a `.pb` file that holds one TensorProto, as ONNX's test data does.
Tensor read_onnx_tensor(const std::filesystem::path& path);

}  // namespace hekla
