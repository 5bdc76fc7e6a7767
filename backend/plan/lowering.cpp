#include "backend/plan/lowering.hpp"

#include <algorithm>
#include <utility>

#include "backend/graph/graph_limits.hpp"

namespace hekla {
namespace {

/// Visits the graph's outputs, and the names that its nodes from `first` on and their subgraphs read.
void for_each_read(const Graph& graph, std::size_t first, const std::function<void(std::string_view)>& visit) {
  for (const TensorInfo& output : graph.outputs) visit(output.name);
  for (const Node& node : std::span(graph.nodes).subspan(first)) {
    for (const std::string& name : node.inputs) visit(name);
    for (const Graph* const subgraph : subgraphs(node)) for_each_read(*subgraph, 0, visit);
  }
}

/// The values that the nodes of one graph can see.
class Scope {
 public:
  Scope(const Graph& graph, Scope* outer, const Registry& registry, Program& program, Wirings& wirings)
      : graph_(graph),
        outer_(outer),
        registry_(registry),
        program_(program),
        wirings_(wirings),
        wiring_(wirings.try_emplace(&graph, graph).first->second),
        values_(wiring_.numbers.size()) {}

  Values lower(std::span<const Value> inputs) {
    if (inputs.size() != graph_.inputs.size()) {
      fail("a graph with {} inputs is given {}", graph_.inputs.size(), inputs.size());
    }
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      values_[wiring_.numbers.at(graph_.inputs[index].name)] = inputs[index];
    }
    const Node* const outer_source = program_.source;
    auto outer_needs = std::exchange(program_.still_needed, [this] { return still_needed(); });
    for (; position_ < graph_.nodes.size(); ++position_) {
      const Node& node = graph_.nodes[position_];
      program_.checkpoint();
      try {
        lower(node);
      } catch (const Error& error) {
        fail_in(describe(node), error);
      } catch (const std::bad_alloc&) {
        fail_in(describe(node), Error("out of host memory", Cause::out_of_memory));
      }
    }
    program_.source = outer_source;
    program_.still_needed = std::move(outer_needs);
    Values outputs;
    for (const TensorInfo& output : graph_.outputs) outputs.push_back(find(output.name));
    return outputs;
  }

 private:
  void lower(const Node& node) {
    std::vector<std::optional<Value>> inputs;
    inputs.reserve(node.inputs.size());
    const std::span<const std::uint32_t> ends = wiring_.ends_of(position_);
    for (std::size_t index = 0; index < node.inputs.size(); ++index) {
      std::optional<Value>& x = inputs.emplace_back();
      if (ends[index] != Wiring::absent) x = find(node.inputs[index], ends[index]);
    }
    if (program_.fp32_nodes.contains(&node)) keep_in_fp32(inputs);
    const Call call(node, std::move(inputs), [this](const Graph& subgraph, std::span<const Value> arguments) {
      return Scope(subgraph, this, registry_, program_, wirings_).lower(arguments);
    });
    program_.source = &node;
    Values outputs = registry_.rule(node)(program_, call);
    for (std::size_t index = 0; index < node.outputs.size(); ++index) {
      if (!call.wants_output(index)) continue;
      if (index >= outputs.size()) fail("output {} is not supported", index);
      const Value& y = values_[ends[node.inputs.size() + index]].emplace(std::move(outputs[index]));
      check_value_limits(y.shape);
      if (program_.observed && outer_ == nullptr && !y.items) program_.observed->emplace(node.outputs[index], y);
    }
  }

  void keep_in_fp32(std::span<const std::optional<Value>> inputs) {
    for (const std::optional<Value>& x : inputs) {
      if (x && !x->items) program_.fp32_tensors.push_back(x->tensor);
    }
  }

  [[nodiscard]] Values still_needed() const {
    Values needed = outer_ == nullptr ? Values() : outer_->still_needed();
    for_each_read(graph_, position_, [&](std::string_view name) {
      const auto number = wiring_.numbers.find(name);
      if (number == wiring_.numbers.end()) return;
      if (const std::optional<Value>& known = values_[number->second]) needed.push_back(*known);
    });
    return needed;
  }

  const Value& find(std::string_view name) {
    const auto number = wiring_.numbers.find(name);
    return number == wiring_.numbers.end() ? find_outside(name) : find(name, number->second);
  }

  const Value& find(std::string_view name, std::uint32_t number) {
    std::optional<Value>& known = values_[number];
    if (known) return *known;
    const Tensor* const weight = wiring_.initializers[number];
    return weight == nullptr ? find_outside(name) : known.emplace(program_.add_constant(*weight, true));
  }

  const Value& find_outside(std::string_view name) {
    if (outer_ == nullptr) fail("nothing defines \"{}\"", name);
    return outer_->find(name);
  }

  const Graph& graph_;
  Scope* outer_;
  const Registry& registry_;
  Program& program_;
  Wirings& wirings_;
  const Wiring& wiring_;
  std::vector<std::optional<Value>> values_;
  std::size_t position_ = 0;
};

}  // namespace

Values lower(const Graph& graph, std::span<const Value> inputs, const Registry& registry, Program& program) {
  Wirings wirings;
  return lower(graph, inputs, registry, program, wirings);
}

Values lower(const Graph& graph, std::span<const Value> inputs, const Registry& registry, Program& program,
             Wirings& wirings) {
  Values outputs = Scope(graph, nullptr, registry, program, wirings).lower(inputs);
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    if (outputs[index].items) fail("the output \"{}\" is a sequence, not a tensor", graph.outputs[index].name);
  }
  return outputs;
}

Program cut(Program& program, const Value& question) {
  Values carried;
  const auto carry = [&](const Value& x) {
    Slot& slot = program.slot(x.tensor);
    if (slot.constant || slot.carried || slot.producers.empty()) return;
    slot.carried = true;
    carried.push_back(dense_view(x.tensor, x.type, {slot.count}));
  };
  for (const Value& x : program.still_needed()) {
    std::ranges::for_each(x.items ? std::span<const Value>(*x.items) : std::span(&x, 1), carry);
  }
  Program segment = program;
  segment.outputs = {question};
  segment.outputs.insert(segment.outputs.end(), carried.begin(), carried.end());
  for (const Value& x : carried) program.slot(x.tensor).producers.clear();
  return segment;
}

}  // namespace hekla
