#include "backend/plan/lowering.hpp"

#include <algorithm>
#include <utility>

#include "backend/base/formatted.hpp"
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

/// Which nodes the wanted outputs need. Empty if all outputs are wanted.
std::vector<bool> needed_nodes(const Graph& graph, const std::vector<bool>& wanted) {
  if (std::ranges::count(wanted, false) == 0) return {};
  std::set<std::string_view> names;
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    if (wanted[index]) names.insert(graph.outputs[index].name);
  }
  std::vector<bool> needed(graph.nodes.size());
  for (std::size_t index = needed.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    needed[index] =
        std::ranges::any_of(node.outputs, [&](const auto& name) { return !name.empty() && names.contains(name); });
    if (!needed[index]) continue;
    names.insert(node.inputs.begin(), node.inputs.end());
    for (const Graph* const subgraph : subgraphs(node)) names.merge(outer_names(*subgraph));
  }
  return needed;
}

/// The values that the nodes of one graph can see.
class Scope {
 public:
  Scope(const Graph& graph, Scope* outer, const Registry& registry, Lowering& lowering, Wirings& wirings)
      : graph_(graph),
        outer_(outer),
        registry_(registry),
        lowering_(lowering),
        program_(lowering.program),
        wirings_(wirings),
        wiring_(wirings.try_emplace(&graph, graph).first->second),
        values_(wiring_.numbers.size()) {}

  Values lower(std::span<const Value> inputs, const std::vector<bool>& wanted = {}) {
    if (inputs.size() != graph_.inputs.size()) {
      fail("a graph with {} inputs is given {}", graph_.inputs.size(), inputs.size());
    }
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      values_[wiring_.numbers.at(graph_.inputs[index].name)] = inputs[index];
    }
    const Node* const outer_source = lowering_.source();
    auto outer_needs = std::exchange(lowering_.still_needed, [this] { return still_needed(); });
    const std::vector<bool> needed = needed_nodes(graph_, wanted);
    for (; position_ < graph_.nodes.size(); ++position_) {
      const Node& node = graph_.nodes[position_];
      if (!needed.empty() && !needed[position_]) continue;
      lowering_.checkpoint();
      try {
        lower(node);
      } catch (const Error& error) {
        fail_in(describe(node), error);
      } catch (const std::bad_alloc&) {
        fail_in(describe(node), Error("out of host memory", Cause::out_of_memory));
      }
    }
    lowering_.set_source(outer_source);
    lowering_.still_needed = std::move(outer_needs);
    Values outputs;
    for (const TensorInfo& output : graph_.outputs) {
      outputs.push_back(needed.empty() || wanted[outputs.size()] ? find(output.name) : program_.add_constant(Tensor()));
    }
    return outputs;
  }

 private:
  void lower(const Node& node) {
    const Registry::Operator& entry = registry_.entry(node);
    const auto check_type = [&](const Value& x) {
      if (!entry.takes_minifloats && !x.items && is_minifloat(x.type))
        throw Error(formatted("{} is not supported on {}; cast that to a wider float", node.op, name_of(x.type)),
                    Cause::unsupported);
    };
    std::vector<std::optional<Value>> inputs;
    inputs.reserve(node.inputs.size());
    const std::span<const std::uint32_t> ends = wiring_.ends_of(position_);
    for (std::size_t index = 0; index < node.inputs.size(); ++index) {
      std::optional<Value>& x = inputs.emplace_back();
      if (ends[index] != Wiring::absent) check_type(x.emplace(find(node.inputs[index], ends[index])));
    }
    if (program_.fp32_nodes.contains(&node)) keep_in_fp32(inputs);
    const Call call(
        node, std::move(inputs),
        [this](const Graph& subgraph, std::span<const Value> arguments) {
          return Scope(subgraph, this, registry_, lowering_, wirings_).lower(arguments);
        },
        [this](std::string_view name) { return find(name); });
    lowering_.set_source(&node);
    Values outputs = entry.rule(lowering_, call);
    for (std::size_t index = 0; index < node.outputs.size(); ++index) {
      if (!call.wants_output(index)) continue;
      if (index >= outputs.size()) throw Error(formatted("output {} is not supported", index), Cause::unsupported);
      const Value& y = values_[ends[node.inputs.size() + index]].emplace(std::move(outputs[index]));
      check_type(y);
      check_rank(y.shape.size());
      // The host may have to make a constant whole. Of any other value, the device may hold only bands.
      if (!y.items && program_.slot(y.tensor).constant) check_value_limits(upper_bounds(y.shape));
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
  Lowering& lowering_;
  Program& program_;
  Wirings& wirings_;
  const Wiring& wiring_;
  std::vector<std::optional<Value>> values_;
  std::size_t position_ = 0;
};

}  // namespace

Values lower(const Graph& graph, std::span<const Value> inputs, const Registry& registry, Program& program) {
  Wirings wirings;
  Lowering lowering(program);
  return lower(graph, inputs, registry, lowering, wirings);
}

Values lower(const Graph& graph, std::span<const Value> inputs, const Registry& registry, Lowering& lowering,
             Wirings& wirings, const std::vector<bool>& wanted) {
  Values outputs = Scope(graph, nullptr, registry, lowering, wirings).lower(inputs, wanted);
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    if (outputs[index].items) fail("the output \"{}\" is a sequence, not a tensor", graph.outputs[index].name);
  }
  return outputs;
}

Program cut(Lowering& lowering, const Values& questions) {
  Program& program = lowering.program;
  lowering.set_source(lowering.source());
  Values carried;
  const auto carry = [&](const Value& x) {
    Slot& slot = program.slot(x.tensor);
    if (slot.constant || slot.is_carried() || slot.producers.empty()) return;
    slot.residence = Residence::carried;
    carried.push_back(dense_view(x.tensor, x.type, {slot.count}));
  };
  for (const Value& x : lowering.still_needed()) {
    std::ranges::for_each(x.items ? std::span<const Value>(*x.items) : std::span(&x, 1), carry);
  }
  // The codes behind an activation stay in this segment.
  std::erase_if(lowering.dequantized, [&](const auto& entry) { return !program.slot(entry.first).constant; });
  Program segment = program;
  segment.outputs = questions;
  segment.outputs.insert(segment.outputs.end(), carried.begin(), carried.end());
  for (const Value& x : carried) program.slot(x.tensor).producers.clear();
  return segment;
}

}  // namespace hekla
