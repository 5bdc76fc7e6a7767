#pragma once

#include <filesystem>

#include "hekla/tensor.hpp"

namespace hekla::tools {

/// Writes all of the outputs or none: into one archive if `destination` ends in `.npz`, and otherwise as `.npy` files
/// in that folder. Says on standard error where an output went whose name no file can have.
void write_outputs(const std::filesystem::path& destination, const Tensors& outputs);

}  // namespace hekla::tools
