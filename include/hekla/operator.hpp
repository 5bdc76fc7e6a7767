#pragma once

#include <functional>
#include <vector>

#include "hekla/shader.hpp"

namespace hekla {

struct TensorForm {
  DataType type = DataType::float32;
  std::vector<std::int64_t> shape;
};

/// A node, as a shape rule sees it.
struct OperatorCall {
  std::vector<TensorForm> inputs;
  /// Those that are numbers or lists of numbers.
  std::map<std::string, std::vector<double>> attributes;
};

/// What a shape rule decides.
struct Launch {
  std::vector<TensorForm> outputs;
  /// The invocations along each axis, which are rounded up to whole workgroups.
  std::array<std::uint64_t, 3> threads{1, 1, 1};
  /// Every push constant, by its name in the shader. Those of a vector are `name.x`, `name.y` and so on.
  std::map<std::string, double> parameters;
};

/// A user's operator. In the order of their sets and bindings, the shader's storage buffers are the node's inputs and
/// then its outputs, each dense, row-major and of its own type under any precision. It must write every output element.
struct Operator {
  std::string domain;
  std::string name;
  Shader shader;
  /// Called for each node and each set of input shapes. It may throw an `Error` to refuse them.
  std::function<Launch(const OperatorCall&)> rule;
};

}  // namespace hekla
