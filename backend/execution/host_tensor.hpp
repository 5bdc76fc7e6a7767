#pragma once

#include <Eigen/Core>

#include "backend/execution/value.hpp"

namespace hekla {

// The reference computes in the widest types, and rounds once when it makes a tensor.
using Reals = Eigen::ArrayXd;
using Integers = Eigen::Array<std::int64_t, Eigen::Dynamic, 1>;  ///< A uint64 keeps its bits.

/// The greatest finite float16.
constexpr double half_limit = 65504;

Reals reals_of(const Tensor& tensor);
/// Floats are truncated. Here and below, the integer that stands for a minifloat is its code.
Integers integers_of(const Tensor& tensor);
/// Truncates, and takes the nearest end of the range, or 0 for NaN, where C++ leaves the result undefined.
std::int64_t truncated(double value);

/// Converts as ONNX's Cast does: integers wrap, floats round to nearest, and anything but zero is true.
Tensor make_tensor(DataType type, Shape shape, const Reals& values);
Tensor make_tensor(DataType type, Shape shape, const Integers& values);
/// Likewise, but a float past the range of int32, or of a wider target, first becomes the nearest integer within it.
Tensor convert(const Tensor& tensor, DataType type);

/// Converts to float16, with finite values held within ±`half_limit`.
Tensor saturate_to_half(const Tensor& tensor);
/// The same, straight into `halves`.
void saturate_to_half(const Tensor& tensor, std::span<std::byte> halves);

/// The elements that `view` shows of `whole`, which are shared if they are contiguous.
Tensor read_view(const Tensor& whole, const Value& view);
/// Puts the elements of `part` where `view` shows them in `whole`.
void write_view(const Tensor& part, const Value& view, std::span<std::byte> whole);

}  // namespace hekla
