#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "hekla/model.hpp"

namespace hekla {

using Attribute = std::variant<std::int64_t, float, std::string, Tensor, std::shared_ptr<const Graph>,
                               std::vector<std::int64_t>, std::vector<float>, std::vector<std::string>>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

/// One use of an operator, as ONNX defines it.
struct Node {
  std::string name;
  std::string domain;  ///< Empty for ONNX's default domain.
  std::string op;
  std::int64_t version = 0;          ///< The opset of `domain` that the node is written against.
  std::vector<std::string> inputs;   ///< An empty name leaves an optional input out.
  std::vector<std::string> outputs;  ///< Likewise.
  Attributes attributes;
};

class WatchedFile;

/// Nodes in an order in which they can run. A subgraph also sees the values of the graphs around it.
struct Graph {
  std::vector<TensorInfo> inputs;  ///< No initializer is among them.
  std::vector<TensorInfo> outputs;
  Tensors initializers;
  std::vector<Node> nodes;
  /// The initializers that a run may be given other values for. A subgraph has none.
  std::vector<TensorInfo> optional_inputs;
  /// The files that a loader has mapped the tensors from.
  std::vector<std::shared_ptr<const WatchedFile>> files;
};

/// Why a node cannot run, as far as its operator, opset and attributes tell. Empty if it can.
HEKLA_API std::string refusal_of(const Node& node);
/// Likewise for a graph, as far as its weights and its inputs' declared types and shapes tell too. It needs no device.
HEKLA_API std::string refusal_of(const Graph& graph);

}  // namespace hekla
