#pragma once

#include <span>

#include "hekla/model.hpp"

namespace hekla {

/// The tensor in the declared type. Throws, naming the input, if it does not fit.
Tensor accept_input(const TensorInfo& declared, const Tensor& given);

/// Likewise for all, in the declared order. An input that is named in `optional` may be left out, and is then empty.
std::vector<Tensor> accept_inputs(std::span<const TensorInfo> declared, const Tensors& given,
                                  const Tensors& optional = {});

}  // namespace hekla
