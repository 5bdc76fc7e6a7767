#pragma once

#include <filesystem>

#include "hekla/model.hpp"

namespace hekla::tools {

/// Writes all of the outputs or none: into one archive if `destination` ends in `.npz`, and otherwise as `.npy` files
/// in that folder. Says on standard error where an output went whose name no file can have.
/// A `destination` that ends in `.npy` gets the only output, and one in `.png` the first output that is an image.
void write_outputs(const std::filesystem::path& destination, const Model& model, const Tensors& outputs);

}  // namespace hekla::tools
