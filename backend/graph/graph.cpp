#include "backend/graph/graph.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "backend/base/watched_file.hpp"
#include "backend/graph/graph_limits.hpp"
#include "backend/graph/types.hpp"

namespace hekla {
namespace {

/// The values that one graph has defined so far. They hide those of the same name in the graphs around it.
struct Scope {
  const Scope* outer = nullptr;
  std::size_t nesting = 0;
  std::unordered_set<std::string_view> names;

  [[nodiscard]] bool sees(std::string_view name) const {
    return names.contains(name) || (outer != nullptr && outer->sees(name));
  }

  void declare(std::string_view role, std::string_view name) {
    if (name.empty()) fail("an {} has no name", role);
    if (!names.insert(name).second) fail("{} \"{}\" is defined twice", role, name);
  }
};

void verify_graph(const Graph& graph, Scope scope, std::size_t& nodes);

void verify_node(const Node& node, Scope& scope, std::size_t& nodes) {
  if (node.op.empty()) fail("{} has no operator", describe(node));
  for (const std::string& input : node.inputs) {
    if (!input.empty() && !scope.sees(input)) {
      fail("{} reads \"{}\", which nothing before it defines", describe(node), input);
    }
  }
  for (const Graph* const subgraph : subgraphs(node)) {
    if (subgraph == nullptr) fail("an attribute of {} holds no graph", describe(node));
    verify_graph(*subgraph, {.outer = &scope, .nesting = scope.nesting + 1}, nodes);
  }
  for (const std::string& output : node.outputs) {
    if (!output.empty() && !scope.names.insert(output).second) {
      fail("{} writes \"{}\", which is already defined", describe(node), output);
    }
  }
}

void verify_graph(const Graph& graph, Scope scope, std::size_t& nodes) {
  nodes += graph.nodes.size();
  check_graph_limits(nodes, scope.nesting);
  for (const auto& [name, tensor] : graph.initializers) {
    scope.declare("initializer", name);
    check_value_limits(tensor.shape());
  }
  for (const TensorInfo& input : graph.inputs) {
    scope.declare("input", input.name);
    if (input.type == DataType::undefined && scope.nesting == 0) fail("input \"{}\" declares no type", input.name);
    if (input.shape) check_rank(input.shape->size());
  }
  Scope optional;
  for (const TensorInfo& input : graph.optional_inputs) {
    optional.declare("input", input.name);
    const auto initializer = graph.initializers.find(input.name);
    if (initializer == graph.initializers.end() || initializer->second.type() != input.type) {
      fail("the optional input \"{}\" has no initializer of its type", input.name);
    }
  }
  for (const Node& node : graph.nodes) verify_node(node, scope, nodes);
  for (const TensorInfo& output : graph.outputs) {
    if (!scope.sees(output.name)) fail("nothing defines the output \"{}\"", output.name);
  }
}

}  // namespace

void check_rank(std::size_t rank) {
  if (rank > max_rank)
    throw Error(formatted("a tensor has {} axes, and the limit is {}", rank, max_rank), Cause::unsupported);
}

void check_value_limits(std::span<const std::int64_t> shape) {
  check_rank(shape.size());
  if (element_count(shape) > max_elements) {
    fail("a tensor of shape {} has more than {} elements", to_string(shape), max_elements);
  }
}

void check_graph_limits(std::size_t nodes, std::size_t nesting) {
  if (nodes > max_graph_nodes) fail("the model has more than {} nodes", max_graph_nodes);
  if (nesting > max_graph_nesting) fail("the model's subgraphs are nested more than {} deep", max_graph_nesting);
}

std::vector<const Graph*> subgraphs(const Node& node) {
  std::vector<const Graph*> graphs;
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* const held = std::get_if<std::shared_ptr<const Graph>>(&attribute)) graphs.push_back(held->get());
  }
  return graphs;
}

std::set<std::string_view> outer_names(const Graph& graph) {
  std::set<std::string_view> names;
  for (const TensorInfo& output : graph.outputs) names.insert(output.name);
  // Backwards, since a node may read an outer value whose name a later one takes.
  for (const Node& node : graph.nodes | std::views::reverse) {
    for (const std::string& name : node.outputs) names.erase(name);
    names.insert(node.inputs.begin(), node.inputs.end());
    for (const Graph* const subgraph : subgraphs(node)) names.merge(outer_names(*subgraph));
  }
  for (const TensorInfo& input : graph.inputs) names.erase(input.name);
  for (const auto& [name, tensor] : graph.initializers) names.erase(name);
  names.erase("");
  return names;
}

std::string_view name_of(const Node& node) {
  const auto output = std::ranges::find_if_not(node.outputs, &std::string::empty);
  return node.name.empty() && output != node.outputs.end() ? *output : node.name;
}

std::string describe(const Node& node) {
  return formatted("node \"{}\" ({}{}{})", name_of(node), node.domain, node.domain.empty() ? "" : ".", node.op);
}

void verify(const Graph& graph) {
  if (graph.outputs.empty()) fail("the model has no outputs");
  std::size_t nodes = 0;
  verify_graph(graph, {}, nodes);
}

Graph with_inputs(Graph graph, std::span<const std::string> names) {
  for (const std::string& name : names) {
    const auto input = std::ranges::find(graph.optional_inputs, name, &TensorInfo::name);
    graph.inputs.push_back(*input);
    graph.optional_inputs.erase(input);
    graph.initializers.erase(name);
  }
  return graph;
}

void check_files(const Graph& graph) {
  for (const std::shared_ptr<const WatchedFile>& file : graph.files) file->check();
}

void read_tensors(const Graph& graph, const std::function<void()>& work) {
  check_files(graph);
  try {
    work();
  } catch (...) {
    check_files(graph);
    throw;
  }
  check_files(graph);
}

Model Model::from_graph(Graph graph) {
  verify(graph);
  return Model(std::make_shared<const Graph>(std::move(graph)));
}

const std::vector<TensorInfo>& Model::inputs() const { return graph_->inputs; }
const std::vector<TensorInfo>& Model::optional_inputs() const { return graph_->optional_inputs; }
const std::vector<TensorInfo>& Model::outputs() const { return graph_->outputs; }

}  // namespace hekla
