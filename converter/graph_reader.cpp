#include "converter/graph_reader.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "backend/graph/graph_limits.hpp"
#include "backend/graph/types.hpp"
#include "converter/node_order.hpp"
#include "converter/scope.hpp"

namespace hekla {
namespace {

constexpr std::size_t max_call_depth = 100;

/// Its type is undefined if it declares none.
TensorInfo read_declaration(const onnx::ValueInfoProto& stored) {
  TensorInfo info{.name = stored.name(), .type = DataType::undefined};
  if (stored.type().value_case() == onnx::TypeProto::VALUE_NOT_SET) return info;
  if (!stored.type().has_tensor_type())
    throw Lacking("a model takes and gives only dense tensors, not sequences, optionals or maps");
  const onnx::TypeProto::Tensor& type = stored.type().tensor_type();
  if (type.elem_type() != onnx::TensorProto::UNDEFINED) info.type = read_data_type(type.elem_type());
  if (!type.has_shape()) return info;
  std::vector<Dimension>& shape = info.shape.emplace();
  for (const onnx::TensorShapeProto::Dimension& axis : type.shape().dim()) {
    // Some exporters call every open axis "?", which does not make them equal.
    shape.push_back({.size = axis.has_dim_value() ? std::max<std::int64_t>(axis.dim_value(), -1) : -1,
                     .name = axis.dim_param() == "?" ? "" : axis.dim_param()});
  }
  return info;
}

/// Its default says what type it has, since a run without it must work whatever it declares.
TensorInfo read_optional_input(const onnx::ValueInfoProto& stored, const Tensor& initializer) {
  const bool agrees = data_type_of(stored.type().tensor_type().elem_type()) == initializer.type();
  return agrees ? read_declaration(stored) : TensorInfo{.name = stored.name(), .type = initializer.type()};
}

/// A subgraph's inputs and outputs get their types from the node that runs it, so they need not declare any.
TensorInfo read_inner_declaration(const onnx::ValueInfoProto& stored, const Scope& scope) {
  TensorInfo info = data_type_of(stored.type().tensor_type().elem_type()) ? read_declaration(stored) : TensorInfo{};
  info.name = scope.value(stored.name());
  return info;
}

Tensor constant_value(const Node& node) {
  if (node.attributes.size() != 1 || node.outputs.size() != 1) fail("it must have one attribute and one output");
  const Attribute& value = node.attributes.begin()->second;
  if (const auto* const tensor = std::get_if<Tensor>(&value)) return *tensor;
  if (const auto* const real = std::get_if<float>(&value)) return Tensor::of(DataType::float32, {}, std::vector{*real});
  if (const auto* const integer = std::get_if<std::int64_t>(&value)) {
    return Tensor::of(DataType::int64, {}, std::vector{*integer});
  }
  if (const auto* const reals = std::get_if<std::vector<float>>(&value)) {
    return Tensor::of(DataType::float32, {std::ssize(*reals)}, *reals);
  }
  if (const auto* const integers = std::get_if<std::vector<std::int64_t>>(&value)) {
    return Tensor::of(DataType::int64, {std::ssize(*integers)}, *integers);
  }
  throw Lacking("Hekla lacks the element type STRING");
}

void add_initializer(Graph& graph, const std::string& name, Tensor tensor) {
  if (!graph.initializers.emplace(name, std::move(tensor)).second) fail("\"{}\" is defined twice", name);
}

class GraphReader {
 public:
  GraphReader(const onnx::ModelProto& model, TensorReader& tensors, Refusals& refusals)
      : tensors_(&tensors), refusals_(&refusals) {
    for (const onnx::FunctionProto& function : model.functions()) {
      const FunctionKey key{normal_domain(function.domain()), function.name(), function.overload()};
      if (!functions_.emplace(key, &function).second) fail("function \"{}\" is defined twice", function.name());
    }
  }

  Graph read(const onnx::GraphProto& stored, const Scope& scope) {
    check_graph_limits(nodes_ + inlined_size(stored.node()), nesting_);
    const auto declaration = [&](std::string_view role, const onnx::ValueInfoProto& value) {
      if (nesting_ > 0) return read_inner_declaration(value, scope);
      const auto declared = [&] { return std::optional(read_declaration(value)); };
      return reading(formatted("{} \"{}\"", role, value.name()), declared)
          .value_or(TensorInfo{.name = value.name(), .type = DataType::undefined});
    };
    Graph graph;
    const auto initializer = [&](const std::string& name, const auto& tensor) {
      const std::string part = formatted("initializer \"{}\"", name);
      // Of two with one name the later counts, as in ONNX Runtime.
      graph.initializers[scope.value(name)] = reading(part, [&] { return tensors_->read(tensor); });
    };
    for (const auto& tensor : stored.initializer()) initializer(tensor.name(), tensor);
    for (const auto& tensor : stored.sparse_initializer()) initializer(tensor.values().name(), tensor);
    std::set<std::string_view> optional;
    for (const auto& input : stored.input()) {
      const auto known = graph.initializers.find(scope.value(input.name()));
      if (known == graph.initializers.end()) {
        graph.inputs.push_back(declaration("input", input));
      } else if (nesting_ == 0 && optional.insert(input.name()).second) {
        graph.optional_inputs.push_back(read_optional_input(input, known->second));
      }
    }
    for (const auto& output : stored.output()) graph.outputs.push_back(declaration("output", output));
    for (const auto& node : stored.node()) add_node(graph, node, scope);
    sort_nodes(graph.nodes);
    return graph;
  }

 private:
  using FunctionKey = std::tuple<std::string_view, std::string_view, std::string_view>;

  /// Once calls are replaced by their functions' bodies, up to just past the limit. Subgraphs are left out.
  std::size_t inlined_size(const google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes, std::size_t depth = 0) {
    std::size_t size = nodes.size();
    for (const onnx::NodeProto& node : nodes) {
      const onnx::FunctionProto* const function = function_of(node);
      if (function == nullptr || depth > max_call_depth) continue;
      // A function that calls itself finds the zero, and is refused as it is read.
      const auto [known, fresh] = inlined_sizes_.try_emplace(function);
      if (fresh) known->second = inlined_size(function->node(), depth + 1);
      size = std::min(size + known->second, max_graph_nodes + 1);
    }
    return size;
  }

  [[nodiscard]] const onnx::FunctionProto* function_of(const onnx::NodeProto& node) const {
    const auto found = functions_.find({normal_domain(node.domain()), node.op_type(), node.overload()});
    return found == functions_.end() ? nullptr : found->second;
  }

  /// Runs `work`, which reads `part`. Damage ends the reading, but what Hekla lacks does not.
  template <class Work>
  std::invoke_result_t<Work> reading(const std::string& part, const Work& work) {
    try {
      return work();
    } catch (const Lacking& lack) {
      refusals_->add(lack.what(), part);
      return {};
    } catch (const Error& error) {
      fail("{}: {}", part, error.what());
    }
  }

  void add_node(Graph& graph, const onnx::NodeProto& stored, const Scope& scope) {
    check_graph_limits(++nodes_, nesting_);
    if (const onnx::FunctionProto* const function = function_of(stored)) {
      add_call(graph, *function, stored, scope);
      return;
    }
    Node node = scope.outline(stored);
    if (node.version <= 0) fail("the model imports no opset for the domain of {}", describe(node));
    for (const onnx::AttributeProto& attribute : stored.attribute()) {
      if (const auto argument = scope.resolve(attribute)) add_attribute(node, attribute.name(), *argument);
    }
    if (node.domain.empty() && node.op == "Constant") {
      Tensor value = reading(describe(node), [&] { return constant_value(node); });
      add_initializer(graph, node.outputs[0], std::move(value));
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }

  void add_call(Graph& graph, const onnx::FunctionProto& function, const onnx::NodeProto& call, const Scope& scope) {
    if (++call_depth_ > max_call_depth) {
      fail("function \"{}\" calls itself, or lies more than {} calls deep", function.name(), max_call_depth);
    }
    const Scope body = scope.enter(function, call, formatted("{}#{}/", function.name(), ++calls_));
    for (const onnx::NodeProto& node : function.node()) add_node(graph, node, body);
    for (int index = 0; index < call.output_size(); ++index) {
      // The two differ where a function returns one of its inputs, or one value twice.
      const std::string result = body.value(function.output(index));
      const std::string output = scope.value(call.output(index));
      if (output.empty() || output == result) continue;
      graph.nodes.push_back({.op = "Identity", .version = body.opset(""), .inputs = {result}, .outputs = {output}});
    }
    --call_depth_;
  }

  void add_attribute(Node& node, const std::string& name, Scope::Argument argument) {
    if (node.attributes.contains(name)) fail("{} has the attribute \"{}\" twice", describe(node), name);
    if (argument.attribute->type() == onnx::AttributeProto::GRAPH) {
      const onnx::GraphProto& subgraph = argument.attribute->g();
      ++nesting_;
      node.attributes[name] = std::make_shared<const Graph>(read(subgraph, argument.scope->enter(subgraph)));
      --nesting_;
      return;
    }
    // It gives only the type of an element that is not there.
    if (node.op == "Optional" && argument.attribute->type() == onnx::AttributeProto::TYPE_PROTO) return;
    const std::string part = formatted("attribute \"{}\" of {}", name, describe(node));
    node.attributes[name] = reading(part, [&] { return read_value(*argument.attribute); });
  }

  Attribute read_value(const onnx::AttributeProto& stored) {
    using Kind = onnx::AttributeProto;
    switch (stored.type()) {
      case Kind::INT: return stored.i();
      case Kind::FLOAT: return stored.f();
      case Kind::STRING: return stored.s();
      case Kind::TENSOR: return tensors_->read(stored.t());
      case Kind::SPARSE_TENSOR: return tensors_->read(stored.sparse_tensor());
      case Kind::INTS: return std::vector<std::int64_t>(stored.ints().begin(), stored.ints().end());
      case Kind::FLOATS: return std::vector<float>(stored.floats().begin(), stored.floats().end());
      case Kind::STRINGS: return std::vector<std::string>(stored.strings().begin(), stored.strings().end());
      default:
        throw Lacking(formatted("Hekla lacks attributes of the kind {}", Kind::AttributeType_Name(stored.type())));
    }
  }

  TensorReader* tensors_;
  Refusals* refusals_;
  std::map<FunctionKey, const onnx::FunctionProto*> functions_;
  std::map<const onnx::FunctionProto*, std::size_t> inlined_sizes_;
  std::size_t nodes_ = 0;
  std::size_t calls_ = 0;
  std::size_t nesting_ = 0;
  std::size_t call_depth_ = 0;
};

}  // namespace

Graph read_graph(const onnx::ModelProto& model, TensorReader& tensors, Refusals& refusals) {
  return GraphReader(model, tensors, refusals).read(model.graph(), Scope(model));
}

}  // namespace hekla
