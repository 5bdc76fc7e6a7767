#pragma once

#include <string>
#include <vector>

#include "hekla/model.hpp"

namespace hekla::tools {

/// Adds the inputs that `inputs` lacks: seeded normal floats, and ones for other types. Each has the shape that
/// `shape_arguments` (`NAME=1x3x224x224`) gives it or else the declared one, where a symbol has the size that it has
/// in another input.
void generate_missing_inputs(const Model& model, const std::vector<std::string>& shape_arguments, Tensors& inputs);

}  // namespace hekla::tools
