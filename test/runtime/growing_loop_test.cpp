#include <catch2/catch_test_macros.hpp>

#include "runtime/reference.hpp"
#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("a loop whose state grows takes a plan for each capacity, not for each iteration", "[sizes]") {
  Network n;
  const std::string start = n.add(values({1}, {0.5}));
  const std::string end = n.add("Abs", {n.add(values({}, {20}))});
  // Computed outside the loop: a small value, and one too large to send with every iteration.
  const std::string table = n.add("Abs", {n.add(between(1, 2, {20000}))});
  const std::string step = n.add(weight(values({1}, {1})));
  const auto node = [](const char* op, std::vector<std::string> inputs, const char* output,
                       Attributes attributes = {}) {
    return Node{
        .op = op, .version = 23, .inputs = std::move(inputs), .outputs = {output}, .attributes = std::move(attributes)};
  };
  const Graph body{.inputs = {{.name = "iteration"}, {.name = "go"}, {.name = "so far"}},
                   .outputs = {{.name = "on"}, {.name = "longer"}, {.name = "picked"}},
                   .nodes = {node("ReduceMax", {"so far"}, "greatest"), node("Add", {"greatest", step}, "next"),
                             node("Concat", {"so far", "next"}, "longer", {{"axis", 0}}),
                             node("Gather", {table, "iteration"}, "picked"), node("Less", {"next", end}, "on")}};
  const std::string loop = n.add("Loop", {"", n.add(number(1, DataType::boolean)), start},
                                 {{"body", std::make_shared<const Graph>(body)}}, 2);
  n.add("Add", {n.add("ReduceSum", {loop}), n.add("ReduceSum", {table})});
  n.expose(loop);
  const Graph graph = n.graph();

  Context context(graph, registry(), gpu(), {});
  std::vector<Tensor> inputs = n.inputs();
  for (const double iterations : {20, 300, 1, 2, 3, 20}) {
    inputs[1] = *values({}, {iterations}).tensor;
    const std::uint64_t before = context.statistics().plans;
    const std::vector<Tensor> got = context.run(inputs);
    const std::vector<Tensor> wanted = run_reference(graph, registry(), inputs);
    check_close(got, wanted, 1e-5);
    CHECK(context.statistics().plans - before <= 6);
  }
}

}  // namespace hekla::test
