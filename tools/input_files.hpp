#pragma once

#include <string>
#include <vector>

#include "hekla/model.hpp"

namespace hekla::tools {

/// Reads the arguments of `-i`, each `NAME=FILE.npy`, `NAME=FILE.npz` or `FILE.npz`.
Tensors read_inputs(const Model& model, const std::vector<std::string>& arguments);

}  // namespace hekla::tools
