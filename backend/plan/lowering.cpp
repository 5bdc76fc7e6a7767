#include "backend/plan/lowering.hpp"

#include <unordered_map>

namespace hekla {
namespace {

/// The values that the nodes of one graph can see.
class Scope {
 public:
  Scope(const Graph& graph, Scope* outer, const Registry& registry, Program& program)
      : graph_(graph), outer_(outer), registry_(registry), program_(program) {}

  Values lower(std::span<const Value> inputs) {
    if (inputs.size() != graph_.inputs.size()) {
      fail("a graph with {} inputs is given {}", graph_.inputs.size(), inputs.size());
    }
    for (std::size_t index = 0; index < inputs.size(); ++index) values_[graph_.inputs[index].name] = inputs[index];
    const Node* const outer_source = program_.source;
    for (const Node& node : graph_.nodes) {
      try {
        lower(node);
      } catch (const Error& error) {
        fail("{}: {}", describe(node), error.what());
      }
    }
    program_.source = outer_source;
    Values outputs;
    for (const TensorInfo& output : graph_.outputs) outputs.push_back(find(output.name));
    return outputs;
  }

 private:
  void lower(const Node& node) {
    std::vector<std::optional<Value>> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& name : node.inputs)
      inputs.push_back(name.empty() ? std::nullopt : std::optional(find(name)));
    const Call call(node, std::move(inputs), [this](const Graph& subgraph, std::span<const Value> arguments) {
      return Scope(subgraph, this, registry_, program_).lower(arguments);
    });
    program_.source = &node;
    const Values outputs = registry_.rule(node)(program_, call);
    for (std::size_t index = 0; index < node.outputs.size(); ++index) {
      if (!call.wants_output(index)) continue;
      if (index >= outputs.size()) fail("output {} is not supported", index);
      values_[node.outputs[index]] = outputs[index];
    }
  }

  const Value& find(std::string_view name) {
    if (const auto known = values_.find(name); known != values_.end()) return known->second;
    if (const auto weight = graph_.initializers.find(name); weight != graph_.initializers.end()) {
      return values_[weight->first] = program_.add_constant(weight->second, true);
    }
    if (outer_ == nullptr) fail("nothing defines \"{}\"", name);
    return outer_->find(name);
  }

  const Graph& graph_;
  Scope* outer_;
  const Registry& registry_;
  Program& program_;
  std::unordered_map<std::string_view, Value> values_;
};

}  // namespace

Values lower(const Graph& graph, std::span<const Value> inputs, const Registry& registry, Program& program) {
  return Scope(graph, nullptr, registry, program).lower(inputs);
}

}  // namespace hekla
