#pragma once

#include "hekla/session.hpp"

namespace hekla::tools {

/// A line for each input and output of a run that shows that halves were too narrow for it.
std::string half_warnings(const Model& model, Precision precision, const Tensors& inputs, const Tensors& outputs);

}  // namespace hekla::tools
