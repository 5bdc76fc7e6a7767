#include "ops/growth/growth.hpp"

#include <algorithm>
#include <unordered_map>

#include "backend/plan/lowering.hpp"
#include "ops/growth/tracker.hpp"

namespace hekla {
namespace growth {
namespace {

/// Stands between the lowering driver and the rules, and knows by name the values that depend on the length.
class Follower {
 public:
  Follower(Program& program, Growth& growth) : tracker_(program, growth) {
    add_shape_handlers(handlers_);
    add_indexing_handlers(handlers_);
    add_compute_handlers(handlers_);
  }

  [[nodiscard]] Tracker& tracker() { return tracker_; }

  [[nodiscard]] Tracked find(const std::string& name, const Value& x) const {
    const auto found = known_.find(name);
    return found == known_.end() ? fixed(x) : found->second;
  }

  void note(const std::string& name, const Tracked& x) {
    if (x.slopes.size() != x.value.shape.size()) fail("\"{}\" has an unexpected rank", name);
    for (const Line& size : x.shape()) {
      if (size.slope == 0) continue;
      // The rules would take an axis of one position for one that broadcasts.
      if (size.slope < 0 || size.value < 2) fail("\"{}\" has an axis that cannot be followed", name);
      tracker_.require_not_negative(size);
    }
    if (x.grows() || x.drift) {
      known_.insert_or_assign(name, x);
    } else {
      known_.erase(name);
    }
  }

  Values lower(const Rule& rule, const Call& call) {
    Program& program = tracker_.b.program();
    const Node& node = call.node();
    if (inside_rule_) return rule(program, call);
    const bool follows_any = std::ranges::any_of(node.inputs, [&](const auto& name) { return known_.contains(name); });
    Results results;
    if (node.domain.empty() && node.op == "If" && !follows_any) {
      results = branch(rule, call);
    } else if (std::ranges::any_of(subgraphs(node),
                                   [&](const Graph* graph) { return follows_any || reads_any(*graph); })) {
      fail("a subgraph cannot depend on the length");
    } else if (follows_any) {
      results = follow(rule, call);
    } else {
      for (const Value& y : apply(rule, call)) results.push_back(fixed(y));
    }
    Values outputs;
    for (const Tracked& y : results) {
      if (call.wants_output(outputs.size())) note(node.outputs[outputs.size()], y);
      outputs.push_back(y.value);
    }
    return outputs;
  }

 private:
  /// A graph that a rule lowers has names of its own, and nothing in it depends on the length.
  Values apply(const Rule& rule, const Call& call) {
    inside_rule_ = true;
    Values outputs = rule(tracker_.b.program(), call);
    inside_rule_ = false;
    return outputs;
  }

  [[nodiscard]] bool reads_any(const Graph& graph) const {
    const auto known = [&](const std::string& name) { return known_.contains(name); };
    return std::ranges::any_of(graph.outputs, known, &TensorInfo::name) ||
           std::ranges::any_of(graph.nodes, [&](const Node& node) {
             return std::ranges::any_of(node.inputs, known) ||
                    std::ranges::any_of(subgraphs(node), [&](const Graph* inner) { return reads_any(*inner); });
           });
  }

  Results branch(const Rule& rule, const Call& call) {
    const char* const name = tracker_.b.integer(call.input(0)) != 0 ? "then_branch" : "else_branch";
    const Graph& graph = *call.require<std::shared_ptr<const Graph>>(name);
    auto outside = known_;
    for (const auto& [shadowing, tensor] : graph.initializers) known_.erase(shadowing);
    Results results;
    for (const Value& y : rule(tracker_.b.program(), call))
      results.push_back(find(graph.outputs[results.size()].name, y));
    known_ = std::move(outside);
    return results;
  }

  Results follow(const Rule& rule, const Call& call) {
    const Node& node = call.node();
    Step step{.tracker = tracker_, .b = tracker_.b, .call = call};
    step.rule = [&](const Call& changed) { return apply(rule, changed); };
    for (const std::string& name : node.inputs) {
      const std::size_t index = step.inputs.size();
      step.inputs.push_back(name.empty() ? std::nullopt : std::optional(find(name, call.any_input(index))));
    }
    if (node.domain.empty()) {
      if (std::optional<Results> constants = follow_drift(step)) return *std::move(constants);
      if (const auto handler = handlers_.find(node.op); handler != handlers_.end()) return handler->second(step);
    }
    Results results;
    for (const Value& y : step.lower({})) results.push_back(fixed(y));
    return results;
  }

  Tracker tracker_;
  Handlers handlers_;
  std::unordered_map<std::string, Tracked> known_;
  bool inside_rule_ = false;
};

void settle_caches(const Tracker& tracker, Program& program, const Growth& growth) {
  for (std::size_t index = 0; index < growth.caches.size(); ++index) {
    const Cache& cache = growth.caches[index];
    const std::optional<Tracked>& appended = tracker.appended()[index];
    Value& y = program.outputs[cache.output];
    if (!appended || appended->value != y || appended->slopes != growth.outputs[cache.output]) {
      fail("an output is not its input with more positions at the end");
    }
    y = move_axis(y, cache.axis, 0);
  }
  const std::vector<int> uses = program.use_counts();
  for (const Cache& cache : growth.caches) {
    if (uses[program.inputs[cache.input].tensor] > 0) fail("a cache is read before it is appended to");
  }
}

}  // namespace
}  // namespace growth

void lower_growing(const Graph& graph, const Registry& registry, Program& program, Growth& growth) {
  growth::Follower follower(program, growth);
  Registry following;
  for (const auto& [name, entry] : registry.operators()) {
    Registry::Operator wrapped = entry;
    wrapped.rule = [&follower, own = &entry.rule](Program& /*program*/, const Call& call) {
      return follower.lower(*own, call);
    };
    following.add(name.first, name.second, std::move(wrapped));
  }
  const Values inputs(program.inputs.begin(), program.inputs.begin() + std::ssize(graph.inputs));
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    follower.note(graph.inputs[index].name, {.value = inputs[index], .slopes = growth.inputs[index]});
  }
  for (const Value& x : lower(graph, inputs, following, program)) {
    const growth::Tracked y = follower.tracker().current(follower.find(graph.outputs[program.outputs.size()].name, x));
    program.outputs.push_back(y.value);
    growth.outputs.push_back(y.slopes);
  }
  growth::settle_caches(follower.tracker(), program, growth);
}

}  // namespace hekla
