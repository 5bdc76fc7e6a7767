#include "converter/scope.hpp"

#include "backend/base/fail.hpp"

namespace hekla {

std::string_view normal_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

Scope::Scope(const onnx::ModelProto& model) { import(model.opset_import()); }

void Scope::import(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& opsets) {
  for (const onnx::OperatorSetIdProto& opset : opsets) opsets_[normal_domain(opset.domain())] = opset.version();
}

Scope Scope::enter(const onnx::FunctionProto& function, const onnx::NodeProto& call, std::string prefix) const {
  if (call.input_size() > function.input_size() || call.output_size() > function.output_size()) {
    fail("{} has more inputs or outputs than its function", describe(outline(call)));
  }
  Scope body = *this;
  body.prefix_ = std::move(prefix);
  body.import(function.opset_import());

  body.parameters_.clear();
  for (int index = 0; index < function.input_size(); ++index) {
    body.parameters_.emplace(function.input(index), index < call.input_size() ? value(call.input(index)) : "");
  }
  for (int index = 0; index < call.output_size(); ++index) {
    // An output that the call leaves out may still be read within the body, so it stays a value of the body's own.
    if (!call.output(index).empty()) body.parameters_.emplace(function.output(index), value(call.output(index)));
  }

  body.arguments_.clear();
  for (const onnx::AttributeProto& attribute : call.attribute()) {
    if (const std::optional<Argument> given = resolve(attribute)) body.arguments_.emplace(attribute.name(), *given);
  }
  for (const onnx::AttributeProto& fallback : function.attribute_proto()) {
    body.arguments_.emplace(fallback.name(), Argument{.attribute = &fallback, .scope = this});
  }
  return body;
}

Scope Scope::enter(const onnx::GraphProto& subgraph) const {
  Scope inner = *this;
  for (const auto& input : subgraph.input()) inner.parameters_.erase(input.name());
  for (const auto& initializer : subgraph.initializer()) inner.parameters_.erase(initializer.name());
  for (const auto& initializer : subgraph.sparse_initializer()) inner.parameters_.erase(initializer.values().name());
  for (const auto& node : subgraph.node()) {
    for (const std::string& output : node.output()) inner.parameters_.erase(output);
  }
  return inner;
}

std::string Scope::value(const std::string& name) const {
  if (name.empty()) return {};
  const auto parameter = parameters_.find(name);
  return parameter == parameters_.end() ? prefix_ + name : parameter->second;
}

std::int64_t Scope::opset(std::string_view domain) const {
  const auto imported = opsets_.find(normal_domain(domain));
  return imported == opsets_.end() ? 0 : imported->second;
}

Node Scope::outline(const onnx::NodeProto& node) const {
  Node result{.name = node.name().empty() ? "" : prefix_ + node.name(),
              .domain = std::string(normal_domain(node.domain())),
              .op = node.op_type(),
              .version = opset(node.domain())};
  for (const std::string& input : node.input()) result.inputs.push_back(value(input));
  for (const std::string& output : node.output()) result.outputs.push_back(value(output));
  return result;
}

std::optional<Scope::Argument> Scope::resolve(const onnx::AttributeProto& attribute) const {
  if (attribute.ref_attr_name().empty()) return Argument{.attribute = &attribute, .scope = this};
  const auto argument = arguments_.find(attribute.ref_attr_name());
  if (argument == arguments_.end()) return std::nullopt;
  return argument->second;
}

}  // namespace hekla
