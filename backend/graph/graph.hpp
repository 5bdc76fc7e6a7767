#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "hekla/model.hpp"
#include "hekla/tensor.hpp"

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

/// Nodes in an order in which they can run. A subgraph also sees the values of the graphs around it.
struct Graph {
  std::vector<TensorInfo> inputs;  ///< No initializer is among them.
  std::vector<TensorInfo> outputs;
  Tensors initializers;
  std::vector<Node> nodes;
};

/// The graphs in a node's attributes.
std::vector<const Graph*> subgraphs(const Node& node);

/// A node's own name or, without one, that of its first output.
std::string_view name_of(const Node& node);

/// The node in a message: `node "/conv1/Conv" (Conv)`.
std::string describe(const Node& node);

/// Throws unless every value is defined once and before its use, and every output exists.
void verify(const Graph& graph);

/// The way between a `Model` and its graph, for code inside Hekla.
struct ModelAccess {
  /// Verifies the graph.
  static Model make(Graph graph);
  static const std::shared_ptr<const Graph>& graph(const Model& model) { return model.graph_; }
};

}  // namespace hekla
