#pragma once

#include <span>

#include "hekla/session.hpp"

namespace hekla {

/// The place of a name among a model's inputs or outputs, which `role` tells apart in the message if it is not there.
std::size_t index_of(std::string_view name, std::span<const TensorInfo> declared, std::string_view role);

/// Floats may be rounded to another width. Any other change of a value throws, as does an overflow.
Tensor with_declared_type(const TensorInfo& declared, const Tensor& given, std::string_view role);

/// Throws, naming the input, unless it may have this shape.
void check_shape(const TensorInfo& declared, std::span<const std::int64_t> shape);

/// The tensor in the declared type. Throws, naming the input, if it does not fit. Under `fp16`, halves saturate.
Tensor accept_input(const TensorInfo& declared, const Tensor& given, Precision precision);

/// Likewise for all, in the declared order. An input that is named in `optional` may be left out, and is then empty.
std::vector<Tensor> accept_inputs(std::span<const TensorInfo> declared, const Tensors& given, Precision precision,
                                  const Tensors& optional = {});

}  // namespace hekla
