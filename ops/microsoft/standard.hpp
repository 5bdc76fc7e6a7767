#pragma once

#include "ops/rules.hpp"

namespace hekla {

// Most of ONNX Runtime's operators are a few of ONNX's in a row, and their rules say which.

using OptionalValues = std::vector<std::optional<Value>>;

/// The outputs of a node of the default domain.
Values standard_outputs(Builder& b, const Node& node, OptionalValues inputs);

/// The first output of one of ONNX's operators, at the last opset. It passes over attributes that it does not know.
Value standard(Builder& b, std::string op, OptionalValues inputs, Attributes attributes = {});

/// Quantizes what is already counted in steps of its scale.
Value rounded_steps(Builder& b, const Value& steps, const Value& zero_point);

/// A contract's attributes for a convolution or a pool: those that place its window, and `more`.
std::vector<std::string_view> window_attributes(std::vector<std::string_view> more);

/// Views of images, or of a convolution's weights, that have their channels last or first.
inline Value channels_first(const Value& x) { return move_axis(x, -1, 1); }
inline Value channels_last(const Value& x) { return move_axis(x, 1, -1); }

/// `x`, plus an optional input that broadcasts to it.
Value plus_input(Builder& b, const Value& x, const Call& call, std::size_t index);

}  // namespace hekla
