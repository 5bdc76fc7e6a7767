#pragma once

#include <functional>
#include <map>

#include "backend/execution/call.hpp"
#include "backend/execution/lowering_state.hpp"
#include "backend/execution/program.hpp"
#include "backend/vulkan/capabilities.hpp"

namespace hekla {

class Refusals;

/// Adds the operations that do a node's work, each with its `VulkanExecution`, and returns the node's outputs.
using Rule = std::function<Values(Lowering&, const Call&)>;

/// Throws for a node that its rule would refuse under any shapes. The call has attributes and outputs. Of its inputs it
/// has only the types and shapes of those that are the graph's initializers.
using Check = std::function<void(const Call&)>;

/// Rewrites a program for a device, without changing what it computes.
using Pass = std::function<void(Program&, const Capabilities&)>;

/// The one list of what Hekla can run.
class Registry {
 public:
  struct Operator {
    std::int64_t first_version = 0;
    std::int64_t last_version = 0;
    Rule rule;
    std::vector<Check> readers;
    /// Other rules are not given minifloats, whose codes they would take for numbers.
    bool takes_minifloats = false;

    /// Takes the very functions with which the rule reads its attributes, so that `check` refuses what it would.
    template <class... Readers>
    void checks(Readers... more) {
      (readers.emplace_back(std::move(more)), ...);
    }
  };
  /// By domain and name.
  struct ByName {
    using is_transparent = void;
    using Name = std::pair<std::string_view, std::string_view>;
    bool operator()(const Name& a, const Name& b) const { return a < b; }
  };
  using Operators = std::map<std::pair<std::string, std::string>, Operator, ByName>;

  Operator& add(std::string domain, std::string name, Operator entry);
  /// Passes run in the order in which they are added.
  void add(Pass pass) { passes_.push_back(std::move(pass)); }

  /// For an operator of the default domain that has been added.
  void admit_minifloats(std::string name) { operators_.at({"", std::move(name)}).takes_minifloats = true; }

  /// Throws, with the reason, if there is none for the node.
  [[nodiscard]] const Operator& entry(const Node& node) const;
  [[nodiscard]] const Rule& rule(const Node& node) const { return entry(node).rule; }
  /// Adds each node, in subgraphs too, that is known not to run before any shape is.
  void collect_refusals(const Graph& graph, Refusals& refusals) const;
  /// Throws one message that lists those nodes.
  void check(const Graph& graph) const;

  [[nodiscard]] const Operators& operators() const { return operators_; }
  [[nodiscard]] const std::vector<Pass>& passes() const { return passes_; }

 private:
  Operators operators_;
  std::vector<Pass> passes_;
};

}  // namespace hekla
