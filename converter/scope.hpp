#pragma once

#include <hekla_onnx.pb.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "backend/graph/graph.hpp"

namespace hekla {

/// "ai.onnx" is another spelling of the default domain, "".
std::string_view normal_domain(std::string_view domain);

/// What names mean where a node stands: in the model itself, or in one call of a local function.
///
/// ONNX's own inliner is not used, because it has to convert a function to the model's opset and cannot always do so.
/// Here each node keeps the opset that it was written against.
class Scope {
 public:
  /// An attribute's value, and the scope in which any names within it were written.
  struct Argument {
    const onnx::AttributeProto* attribute;
    const Scope* scope;
  };

  explicit Scope(const onnx::ModelProto& model);

  /// The scope of a function's body. `prefix` sets its values apart from all others. This scope must outlive it.
  [[nodiscard]] Scope enter(const onnx::FunctionProto& function, const onnx::NodeProto& call, std::string prefix) const;

  /// The scope of a subgraph, whose own values hide a function's parameters.
  [[nodiscard]] Scope enter(const onnx::GraphProto& subgraph) const;

  /// The name that a value has once functions are inlined.
  [[nodiscard]] std::string value(const std::string& name) const;

  /// The version in which a domain is imported, or 0.
  [[nodiscard]] std::int64_t opset(std::string_view domain) const;

  /// The node with the names and the opset that it has here, but without its attributes.
  [[nodiscard]] Node outline(const onnx::NodeProto& node) const;

  /// Follows a reference to an attribute of the call. Nothing if the call has none and the function no default.
  [[nodiscard]] std::optional<Argument> resolve(const onnx::AttributeProto& attribute) const;

 private:
  void import(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& opsets);

  std::string prefix_;
  std::map<std::string_view, std::int64_t> opsets_;
  std::map<std::string_view, std::string> parameters_;
  std::map<std::string_view, Argument> arguments_;
};

}  // namespace hekla
