#pragma once

#include <string>
#include <vector>

#include "hekla/model.hpp"
#include "tools/image_tensors.hpp"

namespace hekla::tools {

struct InputArguments {
  /// Each is `NAME=FILE`, `FILE.npz` or, for a model with one input, an image alone.
  std::vector<std::string> files;
  ImageArguments images;
};

Tensors read_inputs(const Model& model, const InputArguments& arguments);

/// The model in which those optional inputs that are among `inputs` are ordinary ones.
Model model_taking(const Model& model, const Tensors& inputs);

}  // namespace hekla::tools
