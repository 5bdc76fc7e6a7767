#pragma once

#include "ops/builder.hpp"
#include "ops/window.hpp"

// Matmuls and convolutions on codes of 8 bits. Kernels multiply the codes as they are, and the zero points and scales
// become their epilogue. Each gives the exact sums as int32 or, where the operands have scales, those times the
// scales as float32; or nothing, for operands of any other kind.
namespace hekla {

std::optional<Value> multiply_codes(Builder& b, const Quantized& left, const Quantized& right);
std::optional<Value> convolve_codes(Builder& b, const Quantized& x, const Quantized& weights, const Window& window,
                                    std::int64_t groups);

/// Notes that `y` stands for `source`, whose codes have its shape.
void note_dequantized(Builder& b, const Value& y, const Quantized& source);

/// `matmul` and `convolve`, on the codes behind both operands where that can be.
Value matmul_through_codes(Builder& b, const Value& left, const Value& right);
Value convolve_through_codes(Builder& b, const Value& x, const Value& weights, const Window& window,
                             std::int64_t groups);

/// A maximum pool, likewise: dequantizing keeps the order of codes.
Value max_pool_through_codes(Builder& b, const Value& x, const Window& window);

}  // namespace hekla
