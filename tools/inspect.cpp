#include <algorithm>
#include <iostream>
#include <set>

#include "backend/base/formatted.hpp"
#include "backend/graph/graph.hpp"
#include "backend/graph/types.hpp"
#include "converter/unsupported_model.hpp"
#include "tools/file_kinds.hpp"
#include "tools/phrases.hpp"
#include "tools/subcommands.hpp"

namespace hekla::tools {
namespace {

/// What a graph and its subgraphs hold.
struct Census {
  std::set<std::pair<std::string, std::int64_t>> opsets;
  std::map<std::string, std::size_t> operators;
  std::size_t nodes = 0;
  std::size_t tensors = 0;
  std::uint64_t weight_bytes = 0;

  void add(const Tensor& tensor) {
    ++tensors;
    weight_bytes += tensor.bytes().size();
  }

  void add(const Graph& graph) {
    nodes += graph.nodes.size();
    for (const auto& [name, tensor] : graph.initializers) add(tensor);
    for (const Node& node : graph.nodes) {
      opsets.emplace(node.domain.empty() ? "ai.onnx" : node.domain, node.version);
      ++operators[node.domain.empty() ? node.op : node.domain + "." + node.op];
      for (const auto& [name, attribute] : node.attributes) {
        if (const auto* const tensor = std::get_if<Tensor>(&attribute)) add(*tensor);
        if (const auto* const subgraph = std::get_if<std::shared_ptr<const Graph>>(&attribute)) add(**subgraph);
      }
    }
  }
};

std::string counted(std::size_t count, std::string_view noun) {
  return formatted("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void print_declarations(std::string_view title, const std::vector<TensorInfo>& declarations) {
  std::size_t width = 0;
  for (const TensorInfo& info : declarations) width = std::max(width, info.name.size());
  std::cout << title << '\n';
  for (const TensorInfo& info : declarations) {
    std::cout << formatted("  {:<{}}  {} {}\n", info.name, width, name_of(info.type),
                           info.shape ? to_string(*info.shape) : "of any shape");
  }
}

void print_graph(const Graph& graph) {
  Census census;
  census.add(graph);

  print_declarations("inputs", graph.inputs);
  if (!graph.optional_inputs.empty()) print_declarations("optional inputs", graph.optional_inputs);
  print_declarations("outputs", graph.outputs);
  std::cout << "opsets\n";
  for (const auto& [domain, version] : census.opsets) std::cout << formatted("  {} {}\n", domain, version);

  std::vector<std::pair<std::string, std::size_t>> operators(census.operators.begin(), census.operators.end());
  std::ranges::stable_sort(operators, std::greater{}, [](const auto& entry) { return entry.second; });
  std::cout << formatted("operators ({})\n", counted(census.nodes, "node"));
  for (const auto& [name, count] : operators) std::cout << formatted("  {:>5}  {}\n", count, name);
  std::cout << formatted("weights\n  {} in {}\n", bytes_phrase(census.weight_bytes), counted(census.tensors, "tensor"));
}

}  // namespace

void inspect(const std::filesystem::path& path) try {
  print_graph(*ModelAccess::graph(load_model(path)));
} catch (const UnsupportedModel& unsupported) {
  print_graph(unsupported.findings().graph);
  std::cout << unsupported.findings().refusals.text() << '\n';
}

}  // namespace hekla::tools
