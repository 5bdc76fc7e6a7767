#pragma once

#include <span>

#include "backend/execution/expression.hpp"

namespace hekla {

/// The CPU reference of an expression, from a tensor for each operand. `result` is the primitive's, if a term reads it.
Tensor evaluate_expression(const Expression& expression, std::span<const Tensor> operands, const Shape& shape,
                           const Tensor& result = {});

}  // namespace hekla
