#include <model_generated.h>

#include <map>
#include <utility>

#include "backend/base/files.hpp"
#include "backend/graph/file_format.hpp"
#include "backend/graph/graph.hpp"

namespace hekla {
namespace {

using flatbuffers::Offset;

/// Builds the FlatBuffer and gives each tensor its place among the weights. Every table is built from named steps
/// or a single nested call, because the order of arguments is the compiler's choice and files should not depend on it.
class Writer {
 public:
  explicit Writer(const Graph& graph) {
    // A default is found by comparing, which would take -0.0 for 0.0.
    builder_.ForceDefaults(true);
    builder_.Finish(schema::CreateModel(builder_, add(graph)));
  }

  void write(PendingFile& file) const {
    const schema::Header header(file_magic, static_cast<std::uint32_t>(schema::FormatVersion::current),
                                builder_.GetSize(), weight_bytes_);
    file.write(std::as_bytes(std::span(&header, 1)));
    file.write(std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize())));
    pad(file, sizeof(header) + builder_.GetSize());
    for (const std::span<const std::byte> weight : weights_) {
      file.write(weight);
      pad(file, weight.size());
    }
  }

 private:
  static void pad(PendingFile& file, std::uint64_t written) {
    static constexpr std::array<std::byte, weight_alignment> zeros{};
    file.write(std::span(zeros).first(align_for_weights(written) - written));
  }

  std::uint64_t place(std::span<const std::byte> bytes) {
    if (bytes.empty()) return 0;
    const auto [known, added] = offsets_.try_emplace({bytes.data(), bytes.size()}, weight_bytes_);
    if (added) {
      weights_.push_back(bytes);
      weight_bytes_ += align_for_weights(bytes.size());
    }
    return known->second;
  }

  Offset<schema::Text> add(const std::string& text) {
    return schema::CreateText(builder_, builder_.CreateString(text));
  }

  Offset<schema::Dimension> add(const Dimension& axis) {
    return schema::CreateDimension(builder_, axis.size, builder_.CreateString(axis.name));
  }

  Offset<schema::Tensor> add(const Tensor& tensor) {
    const auto shape = builder_.CreateVector(tensor.shape());
    return schema::CreateTensor(builder_, static_cast<std::int32_t>(tensor.type()), shape, place(tensor.bytes()));
  }

  Offset<schema::TensorInfo> add(const TensorInfo& info) {
    const auto name = builder_.CreateString(info.name);
    Offset<flatbuffers::Vector<Offset<schema::Dimension>>> shape;
    if (info.shape) shape = add_all<schema::Dimension>(*info.shape);
    return schema::CreateTensorInfo(builder_, name, static_cast<std::int32_t>(info.type), shape);
  }

  Offset<schema::Initializer> add(const Tensors::value_type& initializer) {
    const auto name = builder_.CreateString(initializer.first);
    return schema::CreateInitializer(builder_, name, add(initializer.second));
  }

  Offset<schema::Integer> add(std::int64_t value) { return schema::CreateInteger(builder_, value); }
  Offset<schema::Real> add(float value) { return schema::CreateReal(builder_, value); }
  Offset<schema::Graph> add(const std::shared_ptr<const Graph>& graph) { return add(*graph); }

  Offset<schema::Integers> add(const std::vector<std::int64_t>& values) {
    return schema::CreateIntegers(builder_, builder_.CreateVector(values));
  }

  Offset<schema::Reals> add(const std::vector<float>& values) {
    return schema::CreateReals(builder_, builder_.CreateVector(values));
  }

  Offset<schema::Texts> add(const std::vector<std::string>& values) {
    return schema::CreateTexts(builder_, add_all<schema::Text>(values));
  }

  Offset<schema::Attribute> add(const Attributes::value_type& attribute) {
    const auto name = builder_.CreateString(attribute.first);
    const auto named = [&]<class Table>(Offset<Table> value) {
      return schema::CreateAttribute(builder_, name, schema::ValueTraits<Table>::enum_value, value.Union());
    };
    return std::visit([&](const auto& value) { return named(add(value)); }, attribute.second);
  }

  Offset<schema::Node> add(const Node& node) {
    const auto name = builder_.CreateString(node.name);
    const auto domain = builder_.CreateString(node.domain);
    const auto op = builder_.CreateString(node.op);
    const auto inputs = add_all<schema::Text>(node.inputs);
    const auto outputs = add_all<schema::Text>(node.outputs);
    const auto attributes = add_all<schema::Attribute>(node.attributes);
    return schema::CreateNode(builder_, name, domain, op, node.version, inputs, outputs, attributes);
  }

  Offset<schema::Graph> add(const Graph& graph) {
    const auto inputs = add_all<schema::TensorInfo>(graph.inputs);
    const auto outputs = add_all<schema::TensorInfo>(graph.outputs);
    const auto initializers = add_all<schema::Initializer>(graph.initializers);
    const auto nodes = add_all<schema::Node>(graph.nodes);
    Offset<flatbuffers::Vector<Offset<schema::TensorInfo>>> optional_inputs;
    if (!graph.optional_inputs.empty()) optional_inputs = add_all<schema::TensorInfo>(graph.optional_inputs);
    return schema::CreateGraph(builder_, inputs, outputs, initializers, nodes, optional_inputs);
  }

  template <class Table, class Items>
  Offset<flatbuffers::Vector<Offset<Table>>> add_all(const Items& items) {
    std::vector<Offset<Table>> tables;
    tables.reserve(items.size());
    for (const auto& item : items) tables.push_back(add(item));
    return builder_.CreateVector(tables);
  }

  flatbuffers::FlatBufferBuilder builder_;
  std::vector<std::span<const std::byte>> weights_;
  std::map<std::pair<const std::byte*, std::size_t>, std::uint64_t> offsets_;
  std::uint64_t weight_bytes_ = 0;
};

}  // namespace

void Model::save(const std::filesystem::path& path) const {
  PendingFile file(path);
  read_tensors(*graph_, [&] { Writer(*graph_).write(file); });
  file.commit();
}

}  // namespace hekla
