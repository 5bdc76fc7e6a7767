#pragma once

#include <functional>
#include <set>

#include "hekla/graph.hpp"

namespace hekla {

/// The graphs in a node's attributes.
std::vector<const Graph*> subgraphs(const Node& node);

/// The names that a graph, or a subgraph of it, reads from the graphs around it.
std::set<std::string_view> outer_names(const Graph& graph);

/// A node's own name or, without one, that of its first output.
std::string_view name_of(const Node& node);

/// The node in a message: `node "/conv1/Conv" (Conv)`.
std::string describe(const Node& node);

/// Throws unless every value is defined once and before its use, and every output exists.
void verify(const Graph& graph);

/// The graph in which these optional inputs are ordinary ones, after the others and in this order.
Graph with_inputs(Graph graph, std::span<const std::string> names);

/// Throws if a file that the graph's tensors are mapped from has changed. What was read before a check is sound.
void check_files(const Graph& graph);
/// Does work that reads the graph's tensors between two such checks. A change is reported in place of any other error.
void read_tensors(const Graph& graph, const std::function<void()>& work);

/// Gives code inside Hekla the graph of a `Model`.
struct ModelAccess {
  static const std::shared_ptr<const Graph>& graph(const Model& model) { return model.graph_; }
};

}  // namespace hekla
