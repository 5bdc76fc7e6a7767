#pragma once

#include "ops/builder.hpp"

namespace hekla {

struct ScaledIntegers {
  Value codes;
  /// It broadcasts to the matmul's result.
  Value scale;
  std::optional<Value> zero_point;
};

/// The int32 result of MatMulInteger, times both scales.
Value scaled_integer_matmul(Builder& b, const ScaledIntegers& left, const ScaledIntegers& right);

}  // namespace hekla
