#pragma once

#include <filesystem>
#include <optional>

#include "hekla/tensor.hpp"

namespace hekla::tools {

/// Reads every array of an `.npz` archive, compressed or not; or, of several, `only` the one of that name.
Tensors read_npz(const std::filesystem::path& path, std::optional<std::string_view> only = {});

/// Writes an uncompressed archive, in which each array has its exact name.
void write_npz(const std::filesystem::path& path, const Tensors& tensors);

}  // namespace hekla::tools
