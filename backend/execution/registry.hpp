#pragma once

#include <functional>
#include <map>

#include "backend/execution/call.hpp"
#include "backend/execution/program.hpp"
#include "backend/vulkan/capabilities.hpp"

namespace hekla {

/// Adds the operations that do a node's work, each with its `VulkanExecution`, and returns the node's outputs.
using Rule = std::function<Values(Program&, const Call&)>;

/// Rewrites a program for a device, without changing what it computes.
using Pass = std::function<void(Program&, const Capabilities&)>;

/// The one list of what Hekla can run.
class Registry {
 public:
  struct Operator {
    std::int64_t first_version = 0;
    std::int64_t last_version = 0;
    Rule rule;
  };
  /// By domain and name.
  using Operators = std::map<std::pair<std::string, std::string>, Operator>;

  void add(std::string domain, std::string name, Operator entry);
  /// Passes run in the order in which they are added.
  void add(Pass pass) { passes_.push_back(std::move(pass)); }

  /// Throws, with the reason, if there is none for the node.
  [[nodiscard]] const Rule& rule(const Node& node) const;
  /// Throws one message that lists every node without a rule, grouped by reason.
  void check(const Graph& graph) const;

  [[nodiscard]] const Operators& operators() const { return operators_; }
  [[nodiscard]] const std::vector<Pass>& passes() const { return passes_; }

 private:
  Operators operators_;
  std::vector<Pass> passes_;
};

}  // namespace hekla
