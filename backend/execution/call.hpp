#pragma once

#include <functional>
#include <optional>

#include "backend/base/fail.hpp"
#include "backend/execution/value.hpp"
#include "backend/graph/graph.hpp"

namespace hekla {

using Values = std::vector<Value>;

/// A node as its rule sees it: with the values of its inputs, whose shapes are known.
class Call {
 public:
  /// Lowers a subgraph in place, within sight of the values around the node, and returns its outputs.
  using Inliner = std::function<Values(const Graph& graph, std::span<const Value> inputs)>;

  /// The value of a name around the node.
  using Finder = std::function<Value(std::string_view name)>;

  Call(const Node& node, std::vector<std::optional<Value>> inputs, Inliner inliner, Finder finder = {})
      : node_(node), inputs_(std::move(inputs)), inliner_(std::move(inliner)), finder_(std::move(finder)) {}

  [[nodiscard]] const Node& node() const { return node_; }
  [[nodiscard]] std::int64_t version() const { return node_.version; }

  /// A tensor or a sequence. The other accessors throw for the kind that they do not take.
  [[nodiscard]] const Value& any_input(std::size_t index) const;
  [[nodiscard]] const Values& sequence(std::size_t index) const;
  [[nodiscard]] const Value& input(std::size_t index) const;
  [[nodiscard]] std::optional<Value> optional_input(std::size_t index) const;
  /// All inputs from `first` on. None may be left out.
  [[nodiscard]] Values inputs(std::size_t first = 0) const;
  [[nodiscard]] bool wants_output(std::size_t index) const;

  /// An attribute, if the node has it. Throws if it has another type.
  template <class T>
  [[nodiscard]] std::optional<T> find(std::string_view name) const {
    const auto found = node_.attributes.find(name);
    if (found == node_.attributes.end()) return std::nullopt;
    using Stored = std::conditional_t<std::is_same_v<T, Shape>, std::vector<std::int64_t>, T>;
    if (const Stored* const value = std::get_if<Stored>(&found->second)) return *value;
    fail("the attribute \"{}\" has the wrong type", name);
  }

  template <class T>
  [[nodiscard]] T require(std::string_view name) const {
    if (std::optional<T> value = find<T>(name)) return *std::move(value);
    fail("the attribute \"{}\" is missing", name);
  }

  [[nodiscard]] std::int64_t integer(std::string_view name, std::int64_t otherwise) const;
  [[nodiscard]] bool flag(std::string_view name, bool otherwise = false) const;
  [[nodiscard]] double real(std::string_view name, double otherwise) const;
  [[nodiscard]] Shape integers(std::string_view name, Shape otherwise = {}) const;
  /// A string attribute that must be one of `choices`. The first is the default.
  [[nodiscard]] std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  /// An attribute that holds an ONNX type number. Without a default it is required.
  [[nodiscard]] DataType type(std::string_view name, std::optional<DataType> otherwise = {}) const;

  /// Lowers the subgraph in an attribute.
  [[nodiscard]] Values inline_graph(std::string_view name, std::span<const Value> inputs = {}) const;

  /// The values around the node that a subgraph reads.
  [[nodiscard]] std::map<std::string, Value> captured_by(const Graph& graph) const;

 private:
  const Node& node_;
  std::vector<std::optional<Value>> inputs_;
  Inliner inliner_;
  Finder finder_;
};

}  // namespace hekla
