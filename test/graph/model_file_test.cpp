#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <fstream>
#include <random>

#include "backend/base/files.hpp"
#include "backend/base/formatted.hpp"
#include "backend/graph/graph.hpp"
#include "backend/graph/graph_limits.hpp"
#include "backend/graph/types.hpp"
#include "hekla/error.hpp"

namespace hekla {
namespace {

using Catch::Matchers::ContainsSubstring;
using Subgraph = std::shared_ptr<const Graph>;

class ScratchFile {
 public:
  ScratchFile() = default;
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() {
    std::error_code ignored;
    std::filesystem::remove(path_, ignored);
  }

  [[nodiscard]] std::string save(Graph graph) const {
    Model::from_graph(std::move(graph)).save(path_);
    const MappedFile file = map_file(path_);
    return {reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()};
  }

  [[nodiscard]] Graph load(std::string_view contents) const {
    std::filesystem::remove(path_);
    std::ofstream(path_, std::ios::binary) << contents;
    return *ModelAccess::graph(Model::load(path_));
  }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / formatted("model-{:08x}.hekla", std::random_device{}());
};

Graph example() {
  const Graph body{.outputs = {{"inner"}},
                   .initializers = {{"step", Tensor::of(DataType::int64, {}, std::vector<std::int64_t>{-7})}},
                   .nodes = {{.op = "Add", .version = 14, .inputs = {"x", "step"}, .outputs = {"inner"}}}};
  const Node node{.name = "/first",
                  .domain = "com.example",
                  .op = "Own",
                  .version = 3,
                  .inputs = {"x", "", "odd"},
                  .outputs = {"", "y"},
                  .attributes = {{"integer", std::int64_t{1} << 40},
                                 {"real", -0.0F},
                                 {"text", std::string("a\0b", 3)},
                                 {"tensor", Tensor::of(DataType::float64, {2}, std::vector{0.5, 2.0})},
                                 {"graph", std::make_shared<const Graph>(body)},
                                 {"integers", std::vector<std::int64_t>{1, -2}},
                                 {"none", std::vector<std::int64_t>{}},
                                 {"reals", std::vector{1.5F}},
                                 {"texts", std::vector<std::string>{"Tanh", ""}}}};
  return {.inputs = {{"x", DataType::float16, {{{-1, "batch"}, {0, ""}, {-1, ""}}}},
                     {"scalar", DataType::boolean, std::vector<Dimension>{}}},
          .outputs = {{"y", DataType::int64, std::nullopt}},
          .initializers = {{"empty", Tensor()},
                           {"odd", Tensor::of(DataType::uint8, {3}, std::vector<std::uint8_t>{1, 2, 3})},
                           {"weight", Tensor::of(DataType::float32, {1, 2}, std::vector{4.0F, 5.0F})}},
          .nodes = {node}};
}

TEST_CASE("a saved model loads as it was", "[graph]") {
  const ScratchFile file;
  const std::string contents = file.save(example());
  const Graph graph = file.load(contents);

  CHECK(graph.inputs.at(0).type == DataType::float16);
  CHECK(to_string(graph.inputs.at(0).shape.value()) == "[batch, 0, ?]");
  CHECK(graph.inputs.at(1).shape.value().empty());
  CHECK_FALSE(graph.outputs.at(0).shape.has_value());
  CHECK(graph.initializers.at("empty").shape() == Shape{0});
  const auto weight = graph.initializers.at("weight").values<float>();
  CHECK(std::ranges::equal(weight, std::vector{4.0F, 5.0F}));
  CHECK(reinterpret_cast<std::uintptr_t>(weight.data()) % 64 == 0);

  const Node& node = graph.nodes.at(0);
  CHECK(describe(node) == R"(node "/first" (com.example.Own))");
  CHECK(node.version == 3);
  CHECK(node.inputs == std::vector<std::string>{"x", "", "odd"});
  CHECK(node.outputs == std::vector<std::string>{"", "y"});
  const Attributes& attributes = node.attributes;
  CHECK(std::get<std::int64_t>(attributes.at("integer")) == std::int64_t{1} << 40);
  CHECK(std::signbit(std::get<float>(attributes.at("real"))));
  CHECK(std::get<std::string>(attributes.at("text")) == std::string("a\0b", 3));
  CHECK(std::get<Tensor>(attributes.at("tensor")).values<double>()[1] == 2.0);
  CHECK(std::get<std::vector<std::int64_t>>(attributes.at("integers")) == std::vector<std::int64_t>{1, -2});
  CHECK(std::get<std::vector<std::int64_t>>(attributes.at("none")).empty());
  CHECK(std::get<std::vector<float>>(attributes.at("reals")) == std::vector{1.5F});
  CHECK(std::get<std::vector<std::string>>(attributes.at("texts")) == std::vector<std::string>{"Tanh", ""});
  CHECK(std::get<Subgraph>(attributes.at("graph"))->initializers.at("step").values<std::int64_t>()[0] == -7);

  CHECK(file.save(graph) == contents);
}

TEST_CASE("tensors that share their elements are stored once", "[graph]") {
  const Tensor large = Tensor::of(DataType::float32, {1000}, std::vector<float>(1000));
  const ScratchFile file;
  CHECK(file.save({.outputs = {{"a"}}, .initializers = {{"a", large}, {"b", large}}}).size() < 5000);
}

TEST_CASE("the deepest model that verifies also loads", "[graph]") {
  Graph graph = example();
  for (std::size_t level = 1; level < max_graph_nesting; ++level) {
    const Node node{.op = "If", .outputs = {"y"}, .attributes = {{"body", std::make_shared<const Graph>(graph)}}};
    graph = {.outputs = {{"y"}}, .nodes = {node}};
  }
  const ScratchFile file;
  CHECK(file.load(file.save(graph)).nodes.size() == 1);
}

TEST_CASE("a file that is no model of this version says what it is", "[graph]") {
  const ScratchFile file;
  std::string newer = file.save(example());
  newer.at(8) = 2;
  CHECK_THROWS_WITH(file.load(newer), ContainsSubstring("format version 2, newer") && ContainsSubstring(".hekla"));
  CHECK_THROWS_WITH(file.load(""), ContainsSubstring("empty"));
  CHECK_THROWS_WITH(file.load("version https://git-lfs.github.com/spec/v1\n"), ContainsSubstring("LFS"));
  CHECK_THROWS_WITH(file.load("some other kind of file altogether"), ContainsSubstring("not a Hekla model"));
}

TEST_CASE("a file cut anywhere is refused", "[graph]") {
  const ScratchFile file;
  const std::string contents = file.save(example());
  for (std::size_t size = 8; size < contents.size(); size += 7) {
    CAPTURE(size);
    REQUIRE_THROWS_WITH(file.load(contents.substr(0, size)), ContainsSubstring("cut short"));
  }
}

TEST_CASE("a changed byte gives an error or a sound graph", "[graph]") {
  const ScratchFile file;
  const std::string contents = file.save(example());
  std::size_t refused = 0;
  for (std::size_t position = 0; position < contents.size(); ++position) {
    for (const int flipped : {0x04, 0xFF}) {
      std::string changed = contents;
      changed[position] = static_cast<char>(changed[position] ^ flipped);
      Graph graph;
      try {
        graph = file.load(changed);
      } catch (const Error&) {
        ++refused;
        continue;
      }
      // Saving reads every name and every weight.
      REQUIRE_NOTHROW(file.save(graph));
    }
  }
  CHECK(refused > contents.size() / 2);
}

}  // namespace
}  // namespace hekla
