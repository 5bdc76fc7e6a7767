#include "hosts/c/handles.hpp"

using namespace hekla;
using namespace hekla::c;

struct hekla_graph {
  Graph graph;
};

namespace {

TensorInfo declaration_of(const hekla_tensor* given) {
  const hekla_tensor& tensor = required(given, "declaration");
  TensorInfo info{.name = text_of(tensor.name, "a tensor's name"),
                  .type = tensor.type == HEKLA_UNDEFINED ? DataType::undefined : type_of(tensor)};
  if (tensor.rank < 0) return info;
  info.shape.emplace();
  for (const std::int64_t size : shape_of(tensor)) info.shape->push_back({.size = size});
  return info;
}

std::vector<std::string> texts_of(const char* const* texts, std::size_t count) {
  std::vector<std::string> copies;
  for (const char* const text : list_of(texts, count, "a list of strings")) copies.push_back(text_of(text, "a string"));
  return copies;
}

template <class T>
const T& one(const hekla_attribute& attribute) {
  return required(static_cast<const T*>(attribute.values), "an attribute's value");
}

template <class T>
std::vector<T> several(const hekla_attribute& attribute) {
  const std::span values = list_of(static_cast<const T*>(attribute.values), attribute.count, "an attribute's value");
  return {values.begin(), values.end()};
}

Attribute value_of(const hekla_attribute& attribute) {
  switch (attribute.kind) {
    case HEKLA_ATTRIBUTE_FLOAT: return one<float>(attribute);
    case HEKLA_ATTRIBUTE_INT: return one<std::int64_t>(attribute);
    case HEKLA_ATTRIBUTE_STRING: return std::string(&one<char>(attribute));
    case HEKLA_ATTRIBUTE_TENSOR: return view_of(one<hekla_tensor>(attribute)).clone();
    case HEKLA_ATTRIBUTE_GRAPH: return std::make_shared<const Graph>(one<hekla_graph>(attribute).graph);
    case HEKLA_ATTRIBUTE_FLOATS: return several<float>(attribute);
    case HEKLA_ATTRIBUTE_INTS: return several<std::int64_t>(attribute);
    case HEKLA_ATTRIBUTE_STRINGS: return texts_of(static_cast<const char* const*>(attribute.values), attribute.count);
    default: throw std::invalid_argument("there is no attribute of kind " + std::to_string(attribute.kind));
  }
}

Node node_of(const hekla_node* pointer) {
  const hekla_node given = current(&required(pointer, "node"));
  Node node{.name = given.name == nullptr ? "" : given.name,
            .domain = given.domain == nullptr ? "" : given.domain,
            .op = text_of(given.op, "op"),
            .version = given.version,
            .inputs = texts_of(given.inputs, given.input_count),
            .outputs = texts_of(given.outputs, given.output_count)};
  for (const hekla_attribute& attribute : list_of(given.attributes, given.attribute_count, "attributes")) {
    const auto [place, added] =
        node.attributes.emplace(text_of(attribute.name, "an attribute's name"), value_of(attribute));
    if (!added) throw Error("the attribute \"" + place->first + "\" is given twice");
  }
  return node;
}

}  // namespace

hekla_status hekla_node_check(const hekla_node* node) {
  std::string refusal;
  const hekla_status status = guarded([&] { refusal = refusal_of(node_of(node)); });
  return refusal.empty() ? status : hekla_fail(HEKLA_UNSUPPORTED, refusal.c_str());
}

hekla_status hekla_graph_create(hekla_graph** graph) {
  return create(graph, [] { return Graph(); });
}

hekla_status hekla_graph_add_input(hekla_graph* graph, const hekla_tensor* declaration) {
  return guarded([&] { required(graph, "graph").graph.inputs.push_back(declaration_of(declaration)); });
}

hekla_status hekla_graph_add_output(hekla_graph* graph, const hekla_tensor* declaration) {
  return guarded([&] { required(graph, "graph").graph.outputs.push_back(declaration_of(declaration)); });
}

hekla_status hekla_graph_add_weight(hekla_graph* graph, const hekla_tensor* weight) {
  return guarded([&] {
    const std::string name = text_of(required(weight, "weight").name, "a tensor's name");
    if (!required(graph, "graph").graph.initializers.emplace(name, view_of(*weight).clone()).second) {
      throw Error("the weight \"" + name + "\" is given twice");
    }
  });
}

hekla_status hekla_graph_add_node(hekla_graph* graph, const hekla_node* node) {
  return guarded([&] { required(graph, "graph").graph.nodes.push_back(node_of(node)); });
}

hekla_status hekla_model_from_graph(const hekla_graph* graph, hekla_model** model) {
  return create(model, [&] { return Model::from_graph(required(graph, "graph").graph); });
}

void hekla_graph_free(hekla_graph* graph) { delete graph; }
