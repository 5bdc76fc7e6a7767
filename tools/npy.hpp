#pragma once

#include <filesystem>
#include <string>

#include "backend/base/files.hpp"
#include "hekla/tensor.hpp"

namespace hekla::tools {

/// Reads the contents of an `.npy` file of any version, byte order and element order.
Tensor parse_npy(const MappedFile& file);

Tensor read_npy(const std::filesystem::path& path);

/// The two parts of an `.npy` file.
struct NpyFile {
  std::string header;
  Tensor elements;
};

/// A tensor of a type that NumPy lacks is `widened`.
NpyFile encode_npy(const Tensor& tensor);

void write_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace hekla::tools
