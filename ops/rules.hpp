#pragma once

#include "backend/execution/registry.hpp"
#include "ops/builder.hpp"

namespace hekla {

/// Enters the operators of one domain in a registry.
class Rules {
 public:
  static constexpr std::int64_t first_opset = 1;
  static constexpr std::int64_t last_opset = 27;

  explicit Rules(Registry& registry, std::string domain = "", std::int64_t last_version = last_opset)
      : registry_(registry), domain_(std::move(domain)), last_version_(last_version) {}

  /// `since` is the first opset at which the rule holds.
  Registry::Operator& add(std::string name, std::function<Values(Builder&, const Call&)> rule,
                          std::int64_t since = first_opset);
  /// For an operator with one output.
  Registry::Operator& add(std::string name, std::function<Value(Builder&, const Call&)> rule,
                          std::int64_t since = first_opset);

 private:
  Registry& registry_;
  std::string domain_;
  std::int64_t last_version_;
};

/// Refuses an element type that Hekla lacks, in an attribute that the rule reads with `Call::type`.
Check element_type(std::string attribute);

/// Throws if the node wants more than its first `count` outputs.
void limit_outputs(const Call& call, std::size_t count);

/// The second input of a binary operator. Before opset 7, an attribute says where its axes lie among the first's.
Value second_operand(const Call& call);

/// Before opset 7, Dropout and BatchNormalization are in training unless they say otherwise. Refuses that.
void require_test_mode(const Call& call);

/// A list that newer opsets take as input `index`, and older ones as the attribute `name`.
std::optional<Shape> integers_from(Builder& b, const Call& call, std::size_t index, std::string_view name);
/// The same for a list that may hold open sizes.
std::optional<Sizes> sizes_from(Builder& b, const Call& call, std::size_t index, std::string_view name);

}  // namespace hekla
