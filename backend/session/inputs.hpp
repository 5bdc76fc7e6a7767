#pragma once

#include <span>

#include "hekla/model.hpp"

namespace hekla {

/// The given tensors in the declared order and types. Throws, naming the input, where they do not fit.
std::vector<Tensor> accept_inputs(std::span<const TensorInfo> declared, const Tensors& given);

}  // namespace hekla
