#include "hosts/onnxruntime/translation.hpp"

#include <algorithm>
#include <set>

#include "hekla/error.hpp"

namespace hekla::ort {
namespace {

std::string normal_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

DataType type_of(ONNXTensorElementDataType number) {
  const auto type = static_cast<DataType>(number);
  if (type == DataType::float64) throw Error("float64 is left to the runtime");
  bits_of(type);  // Throws for a type that Hekla lacks.
  return type;
}

TensorInfo declaration_of(const Ort::ConstValueInfo& value) {
  const Ort::ConstTypeInfo type = value.TypeInfo();
  if (type.GetONNXType() != ONNX_TYPE_TENSOR) throw Error("only tensors pass into and out of a model");
  return {.name = value.GetName(), .type = type_of(type.GetTensorTypeAndShapeInfo().GetElementType())};
}

/// Within a subgraph, a value may also be a sequence.
void check_inner_type(const Ort::ConstValueInfo& value) {
  if (value != nullptr && value.TypeInfo().GetONNXType() == ONNX_TYPE_TENSOR) declaration_of(value);
}

/// It refers to the value's memory.
Tensor view_of(const Ort::ConstValue& value) {
  const Ort::TensorTypeAndShapeInfo form = value.GetTensorTypeAndShapeInfo();
  const DataType type = type_of(form.GetElementType());
  return {type,
          form.GetShape(),
          {static_cast<const std::byte*>(value.GetTensorRawData()),
           size_of(type, static_cast<std::int64_t>(form.GetElementCount()))}};
}

Tensor weight_of(const Ort::ConstValueInfo& info) {
  Ort::ConstValue value;
  Ort::ThrowOnError(info.GetInitializer(value));
  return view_of(value);
}

/// With its shape, if the runtime knows its rank.
TensorInfo shaped_declaration_of(const Ort::ConstValueInfo& value) {
  TensorInfo declared = declaration_of(value);
  const Ort::ConstTensorTypeAndShapeInfo form = value.TypeInfo().GetTensorTypeAndShapeInfo();
  if (!form.HasShape()) return declared;
  declared.shape.emplace();
  for (const std::int64_t size : form.GetShape()) declared.shape->push_back({.size = size});
  return declared;
}

template <class T>
T one(const Ort::ConstOpAttr& attribute) {
  T value{};
  Ort::ThrowOnError(attribute.GetValue(value));
  return value;
}

template <class T>
std::vector<T> several(const Ort::ConstOpAttr& attribute) {
  std::vector<T> values;
  Ort::ThrowOnError(attribute.GetValueArray(values));
  return values;
}

Attribute value_of(const Ort::ConstOpAttr& attribute) {
  switch (attribute.GetType()) {
    case ORT_OP_ATTR_INT: return one<std::int64_t>(attribute);
    case ORT_OP_ATTR_FLOAT: return one<float>(attribute);
    case ORT_OP_ATTR_STRING: return one<std::string>(attribute);
    case ORT_OP_ATTR_INTS: return several<std::int64_t>(attribute);
    case ORT_OP_ATTR_FLOATS: return several<float>(attribute);
    case ORT_OP_ATTR_STRINGS: return several<std::string>(attribute);
    case ORT_OP_ATTR_TENSOR: {
      Ort::Value value;
      Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(value));
      return view_of(value.GetConst()).clone();
    }
    default: throw Error("the attribute \"" + attribute.GetName() + "\" is of a kind that Hekla lacks");
  }
}

Node node_of(const Ort::ConstNode& given, const Opsets& opsets);

Graph subgraph_of(const Ort::ConstGraph& given, const Opsets& opsets) {
  Graph graph;
  for (const Ort::ConstValueInfo& weight : given.GetInitializers()) {
    if (!weight.IsFromOuterScope()) graph.initializers[weight.GetName()] = weight_of(weight).clone();
  }
  for (std::string& name : names_of(given.GetInputs())) {
    if (!graph.initializers.contains(name)) graph.inputs.push_back({.name = std::move(name)});
  }
  for (const Ort::ConstValueInfo& value : given.GetOutputs()) {
    // A loop of no iterations takes the type and the shape of its results from here.
    TensorInfo& output = graph.outputs.emplace_back(value.GetName());
    if (value.TypeInfo().GetONNXType() != ONNX_TYPE_TENSOR) continue;
    output = shaped_declaration_of(value);
    if (!output.shape) output.shape.emplace();
  }
  for (const Ort::ConstNode& node : given.GetNodes()) {
    std::ranges::for_each(reads_of(node), check_inner_type);
    std::ranges::for_each(node.GetOutputs(), check_inner_type);
    graph.nodes.push_back(node_of(node, opsets));
  }
  return graph;
}

Node node_of(const Ort::ConstNode& given, const Opsets& opsets) {
  Node node{.name = given.GetName(),
            .domain = normal_domain(given.GetDomain()),
            .op = given.GetOperatorType(),
            .inputs = names_of(given.GetInputs()),
            .outputs = names_of(given.GetOutputs())};
  if (opsets.contains(node.domain)) node.version = opsets.at(node.domain);
  for (const Ort::ConstOpAttr& attribute : given.GetAttributes()) {
    if (attribute.GetType() != ORT_OP_ATTR_GRAPH) node.attributes[attribute.GetName()] = value_of(attribute);
  }
  for (const auto& [name, subgraph] : given.GetSubgraphs()) {
    node.attributes[name] = std::make_shared<const Graph>(subgraph_of(subgraph, opsets));
  }
  return node;
}

}  // namespace

Opsets opsets_of(const Ort::ConstGraph& graph) {
  Opsets opsets;
  for (const auto& [domain, version] : graph.GetOperatorSets()) opsets[normal_domain(domain)] = version;
  return opsets;
}

std::vector<std::string> names_of(const std::vector<Ort::ConstValueInfo>& values) {
  std::vector<std::string> names(values.size());
  std::ranges::transform(values, names.begin(),
                         [](const auto& value) { return value == nullptr ? "" : value.GetName(); });
  return names;
}

std::vector<Ort::ConstValueInfo> reads_of(const Ort::ConstNode& node) {
  std::vector<Ort::ConstValueInfo> values = node.GetInputs();
  std::ranges::copy(node.GetImplicitInputs(), std::back_inserter(values));
  std::erase_if(values, [](const auto& value) { return value == nullptr; });
  return values;
}

bool is_supported(const Ort::ConstNode& node, const Opsets& opsets) {
  try {
    Graph alone{.nodes = {node_of(node, opsets)}};
    std::set<std::string> defined;
    for (const Ort::ConstValueInfo& value : reads_of(node)) {
      if (!defined.insert(value.GetName()).second) continue;
      if (value.IsConstantInitializer()) {
        alone.initializers[value.GetName()] = weight_of(value);
      } else {
        alone.inputs.push_back(shaped_declaration_of(value));
      }
    }
    for (const Ort::ConstValueInfo& value : node.GetOutputs()) {
      if (value != nullptr) alone.outputs.push_back(declaration_of(value));
    }
    return refusal_of(alone).empty();
  } catch (const Error&) {
    return false;
  } catch (const Ort::Exception&) {
    return false;
  }
}

Model model_of(const Ort::ConstGraph& graph, const Ort::ConstNode& fused) {
  Graph own;
  std::ranges::transform(fused.GetInputs(), std::back_inserter(own.inputs), declaration_of);
  std::ranges::transform(fused.GetOutputs(), std::back_inserter(own.outputs), declaration_of);
  std::set<std::string> defined;
  for (const TensorInfo& input : own.inputs) defined.insert(input.name);
  const Opsets opsets = opsets_of(graph);
  for (const Ort::ConstNode& node : graph.GetNodes()) {
    for (const Ort::ConstValueInfo& value : reads_of(node)) {
      if (value.IsConstantInitializer() && defined.insert(value.GetName()).second) {
        own.initializers[value.GetName()] = weight_of(value).clone();
      }
    }
    own.nodes.push_back(node_of(node, opsets));
  }
  return Model::from_graph(std::move(own));
}

}  // namespace hekla::ort
