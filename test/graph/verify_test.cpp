#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "backend/graph/graph.hpp"
#include "backend/graph/graph_limits.hpp"

namespace hekla {
namespace {

using Catch::Matchers::ContainsSubstring;

Node relu(std::string input, std::string output) {
  return {.op = "Relu", .inputs = {std::move(input)}, .outputs = {std::move(output)}};
}

Node branch(Graph body, std::string output) {
  return {.op = "If",
          .inputs = {"x"},
          .outputs = {std::move(output)},
          .attributes = {{"then_branch", std::make_shared<const Graph>(std::move(body))}}};
}

Graph x_to_y(std::vector<Node> nodes) { return {.inputs = {{"x"}}, .outputs = {{"y"}}, .nodes = std::move(nodes)}; }

Graph body(const std::string& captured, const std::string& result) {
  return {.outputs = {{result}}, .nodes = {relu(captured, result)}};
}

TEST_CASE("a node is described by its name, or else by its first output", "[graph]") {
  CHECK(describe({.name = "/conv1/Conv", .op = "Conv", .outputs = {"y"}}) == R"(node "/conv1/Conv" (Conv))");
  CHECK(describe({.op = "LSTM", .outputs = {"", "state"}}) == R"(node "state" (LSTM))");
  CHECK(describe({.name = "n", .domain = "com.example", .op = "Own"}) == R"(node "n" (com.example.Own))");
}

TEST_CASE("values are defined once and before their use", "[graph]") {
  CHECK_NOTHROW(verify(x_to_y({relu("x", "a"), relu("a", "y")})));
  CHECK_NOTHROW(verify(x_to_y({{.op = "LSTM", .inputs = {"x", ""}, .outputs = {"", "", "y"}}})));
  CHECK_THROWS_WITH(verify(x_to_y({relu("a", "y"), relu("x", "a")})), ContainsSubstring(R"(reads "a")"));
  CHECK_THROWS_WITH(verify(x_to_y({relu("y", "y")})), ContainsSubstring(R"(reads "y")"));
  CHECK_THROWS_WITH(verify(x_to_y({relu("x", "y"), relu("x", "y")})), ContainsSubstring(R"(writes "y")"));
  CHECK_THROWS_WITH(verify(x_to_y({relu("x", "a")})), ContainsSubstring(R"(output "y")"));
  CHECK_THROWS_WITH(verify({.inputs = {{"x"}}, .outputs = {{"x"}}, .initializers = {{"x", {}}}}),
                    ContainsSubstring(R"(input "x" is defined twice)"));
  CHECK_THROWS_WITH(verify({}), ContainsSubstring("no outputs"));
}

TEST_CASE("a subgraph sees what precedes its node, and keeps its own values", "[graph]") {
  CHECK_NOTHROW(verify(x_to_y({relu("x", "a"), branch(body("a", "b"), "y")})));
  CHECK_NOTHROW(verify(x_to_y({relu("x", "a"), branch(body("x", "a"), "y")})));
  CHECK_THROWS_WITH(verify(x_to_y({branch(body("a", "b"), "y"), relu("x", "a")})), ContainsSubstring(R"(reads "a")"));
  CHECK_THROWS_WITH(verify(x_to_y({branch(body("x", "b"), "a"), relu("b", "y")})), ContainsSubstring(R"(reads "b")"));
}

TEST_CASE("nesting is limited", "[graph]") {
  Node node = relu("x", "y");
  const auto nest = [&] { node = branch({.outputs = {{"y"}}, .nodes = {node}}, "y"); };
  for (std::size_t level = 0; level < max_graph_nesting; ++level) nest();
  CHECK_NOTHROW(verify(x_to_y({node})));
  nest();
  CHECK_THROWS_WITH(verify(x_to_y({node})), ContainsSubstring("nested"));
}

}  // namespace
}  // namespace hekla
