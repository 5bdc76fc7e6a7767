#pragma once

#include "hekla/graph.hpp"

namespace hekla {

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
  static const std::shared_ptr<const Graph>& graph(const Model& model) { return model.graph_; }
};

}  // namespace hekla
