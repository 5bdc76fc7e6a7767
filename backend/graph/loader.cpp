#include <model_generated.h>

#include <algorithm>

#include "backend/base/fail.hpp"
#include "backend/base/files.hpp"
#include "backend/base/formatted.hpp"
#include "backend/base/watched_file.hpp"
#include "backend/graph/file_format.hpp"
#include "backend/graph/graph.hpp"
#include "backend/graph/graph_limits.hpp"
#include "backend/graph/types.hpp"

namespace hekla {
namespace {

template <class Table>
using Tables = flatbuffers::Vector<flatbuffers::Offset<Table>>;

DataType read_type(std::int32_t number) {
  const std::optional<DataType> type = data_type_of(number);
  if (!type) fail("the file uses element type {}, which this version of Hekla lacks", number);
  return *type;
}

/// Turns a verified FlatBuffer into a graph whose tensors point into the mapped weights.
class Reader {
 public:
  Reader(std::size_t model_bytes, MappedFile weights) : unread_bytes_(model_bytes), weights_(std::move(weights)) {}

  Graph read(const schema::Graph& stored) {
    nodes_ += stored.nodes()->size();
    check_graph_limits(nodes_, 0);
    Graph graph{.inputs = read_all(*stored.inputs()), .outputs = read_all(*stored.outputs())};
    for (const schema::Initializer* initializer : *stored.initializers()) {
      const auto [place, added] = graph.initializers.emplace(read(*initializer->name()), read(*initializer->tensor()));
      if (!added) fail("initializer \"{}\" is defined twice", place->first);
    }
    graph.nodes = read_all(*stored.nodes());
    if (stored.optional_inputs() != nullptr) graph.optional_inputs = read_all(*stored.optional_inputs());
    return graph;
  }

 private:
  // A FlatBuffer may refer to one long string from everywhere, and a small file would then fill the memory.
  void consume(std::size_t bytes) {
    if (bytes > unread_bytes_) fail("the file is damaged: parts of its graph overlap");
    unread_bytes_ -= bytes;
  }

  std::string read(const flatbuffers::String& stored) {
    consume(stored.size());
    return stored.str();
  }

  std::string read(const schema::Text& stored) { return read(*stored.text()); }

  template <class Number>
  std::vector<Number> read_numbers(const flatbuffers::Vector<Number>& stored) {
    consume(stored.size() * sizeof(Number));
    // The verifier vouches only for the alignment of a vector's length, so the elements are copied as bytes.
    std::vector<Number> numbers(stored.size());
    std::copy_n(stored.Data(), numbers.size() * sizeof(Number), reinterpret_cast<std::uint8_t*>(numbers.data()));
    return numbers;
  }

  Dimension read(const schema::Dimension& stored) { return {.size = stored.size(), .name = read(*stored.symbol())}; }

  TensorInfo read(const schema::TensorInfo& stored) {
    TensorInfo info{.name = read(*stored.name()),
                    .type = stored.type() == 0 ? DataType::undefined : read_type(stored.type())};
    if (stored.shape() != nullptr) info.shape = read_all(*stored.shape());
    return info;
  }

  Tensor read(const schema::Tensor& stored) {
    const DataType type = read_type(stored.type());
    std::vector shape = read_numbers(*stored.shape());
    const std::size_t size = size_of(type, element_count(shape));
    const std::uint64_t offset = stored.offset();
    if (offset % weight_alignment != 0 || offset > weights_.bytes.size() || size > weights_.bytes.size() - offset) {
      fail("the file is damaged: a tensor of shape {} has no valid place among the weights", to_string(shape));
    }
    return {type, std::move(shape), weights_.bytes.subspan(offset, size), weights_.owner};
  }

  Attribute read(const schema::Attribute& stored) {
    switch (stored.value_type()) {
      case schema::Value::Integer: return stored.value_as_Integer()->value();
      case schema::Value::Real: return stored.value_as_Real()->value();
      case schema::Value::Text: return read(*stored.value_as_Text());
      case schema::Value::Tensor: return read(*stored.value_as_Tensor());
      case schema::Value::Graph: return std::make_shared<const Graph>(read(*stored.value_as_Graph()));
      case schema::Value::Integers: return read_numbers(*stored.value_as_Integers()->values());
      case schema::Value::Reals: return read_numbers(*stored.value_as_Reals()->values());
      case schema::Value::Texts: return read_all(*stored.value_as_Texts()->values());
      case schema::Value::NONE: break;
    }
    fail("attribute \"{}\" is of a kind that this version of Hekla lacks", stored.name()->str());
  }

  Node read(const schema::Node& stored) {
    Node node{.name = read(*stored.name()),
              .domain = read(*stored.domain()),
              .op = read(*stored.op()),
              .version = stored.version(),
              .inputs = read_all(*stored.inputs()),
              .outputs = read_all(*stored.outputs())};
    for (const schema::Attribute* attribute : *stored.attributes()) {
      const auto [place, added] = node.attributes.emplace(read(*attribute->name()), read(*attribute));
      if (!added) fail("{} has the attribute \"{}\" twice", describe(node), place->first);
    }
    return node;
  }

  template <class Table>
  auto read_all(const Tables<Table>& stored) -> std::vector<decltype(read(*stored[0]))> {
    std::vector<decltype(read(*stored[0]))> items;
    items.reserve(stored.size());
    for (const Table* item : stored) items.push_back(read(*item));
    return items;
  }

  std::size_t unread_bytes_;
  std::size_t nodes_ = 0;
  MappedFile weights_;
};

const schema::Header& verified_header(std::span<const std::byte> file) {
  refuse_placeholder(file);
  if (!has_file_magic(file)) fail("the file is not a Hekla model; `hekla convert` makes one from ONNX");
  if (file.size() < sizeof(schema::Header)) fail("the file is cut short within its header");
  const auto& header = *reinterpret_cast<const schema::Header*>(file.data());
  constexpr auto current = static_cast<std::uint32_t>(schema::FormatVersion::current);
  if (header.version() > current) {
    fail("the file has format version {}, newer than the {} that this Hekla reads; update Hekla or convert it again",
         header.version(), current);
  }
  if (header.version() == 0) fail("the file is damaged: there is no format version 0");
  return header;
}

const schema::Model& verified_model(std::span<const std::byte> buffer) {
  // Graph, node and attribute make one level of nesting. One level to spare lets `verify` name that limit.
  constexpr std::size_t max_depth = 3 * (max_graph_nesting + 1) + 5;
  // A table and the reference to it take eight bytes, so only a buffer that shares tables can hold more.
  const flatbuffers::Verifier::Options options{.max_depth = max_depth,
                                               .max_tables = static_cast<flatbuffers::uoffset_t>(buffer.size() / 8)};
  if (buffer.size() >= options.max_size) fail("the file is damaged: its graph is larger than the format allows");
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(buffer.data()), buffer.size(), options);
  if (!schema::VerifyModelBuffer(verifier)) fail("the file is damaged: its graph does not follow the schema");
  return *schema::GetModel(buffer.data());
}

Graph read_file(const MappedFile& file) {
  const schema::Header header = verified_header(file.bytes);
  const std::size_t size = file.bytes.size();
  const std::uint64_t weight_start = align_for_weights(sizeof(header) + header.model_bytes());
  if (weight_start > size || header.weight_bytes() > size - weight_start) {
    fail("the file is cut short: it has {} bytes, but promises a graph of {} and weights of {}", size,
         header.model_bytes(), header.weight_bytes());
  }
  // A copy, or a write to the file could change what has been verified.
  const std::span<const std::byte> stored = file.bytes.subspan(sizeof(header), header.model_bytes());
  const std::vector<std::byte> buffer(stored.begin(), stored.end());
  const schema::Model& model = verified_model(buffer);
  const MappedFile weights{.bytes = file.bytes.subspan(weight_start, header.weight_bytes()), .owner = file.owner};
  return Reader(header.model_bytes(), weights).read(*model.graph());
}

}  // namespace

Model Model::load(const std::filesystem::path& path) {
  const auto file = std::make_shared<const WatchedFile>(path);
  return in_context(formatted("cannot load \"{}\"", utf8(path)), [&] {
    Graph graph = read_file(file->contents());
    graph.files = {file};
    file->check();
    return from_graph(std::move(graph));
  });
}

Model Model::load(std::span<const std::byte> bytes) {
  const auto copy = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end());
  return in_context("cannot load the model", [&] { return from_graph(read_file({.bytes = *copy, .owner = copy})); });
}

}  // namespace hekla
