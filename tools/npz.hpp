#pragma once

#include <filesystem>

#include "hekla/tensor.hpp"

namespace hekla::tools {

/// Reads every array of an `.npz` archive, compressed or not.
Tensors read_npz(const std::filesystem::path& path);

/// Writes an uncompressed archive, in which each array has its exact name.
void write_npz(const std::filesystem::path& path, const Tensors& tensors);

}  // namespace hekla::tools
