#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <set>

#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "runtime/reference.hpp"
#include "test/harness.hpp"

namespace hekla::test {
namespace {

using Names = std::vector<std::string>;

Node node(Names outputs, std::string op, Names inputs, Attributes attributes = {}) {
  return {.op = std::move(op),
          .version = 23,
          .inputs = std::move(inputs),
          .outputs = std::move(outputs),
          .attributes = std::move(attributes)};
}

Attributes body(const Names& inputs, const Names& outputs, std::vector<Node> nodes) {
  Graph graph{.nodes = std::move(nodes)};
  for (const std::string& name : inputs) graph.inputs.push_back({.name = name});
  for (const std::string& name : outputs) graph.outputs.push_back({.name = name});
  return {{"body", std::make_shared<const Graph>(std::move(graph))}};
}

Input count(double iterations) { return number(iterations, DataType::int64); }

/// How many dispatches a run takes whose labels start so.
std::size_t taken(const Plan& plan, std::string_view label = {}) {
  std::size_t found = 0;
  for (const std::vector<std::size_t>& level : plan.levels) {
    for (const std::size_t index : level) found += plan.encoding.dispatches[index].label.starts_with(label) ? 1 : 0;
  }
  return found;
}

/// With activations that only a loop has.
Network recurrent(const std::string& op, std::int64_t steps, const Input& lengths = {}) {
  const std::int64_t rows = std::int64_t{op == "LSTM" ? 4 : op == "GRU" ? 3 : 1} * 5;
  return single_node(
      op, {{"direction", "bidirectional"}, {"linear_before_reset", 1}, {"activations", Names(6, "Softsign")}},
      {random({steps, 3, 4}), weight(between(-0.5, 0.5, {2, rows, 4})), weight(between(-0.5, 0.5, {2, rows, 5})),
       weight(random({2, 2 * rows})), lengths},
      2);
}

/// Adds up the elements of a table until the sum reaches a bound. An iteration too many would index past its end.
Network sum_until(const Input& table, double bound, bool keeps) {
  Network n;
  const std::string elements = n.add(table);
  const std::string limit = n.add(values({}, {bound}));
  n.add("Loop", {"", n.add(number(1, DataType::boolean)), n.add(number(0))},
        body({"i", "on", "sum"}, {"more", "next", "element"},
             {node({"element"}, "Gather", {elements, "i"}), node({"next"}, "Add", {"sum", "element"}),
              node({"more"}, "Less", {"next", limit})}),
        keeps ? 2 : 1);
  return n;
}

Input ones(std::int64_t size) { return values({size}, std::vector<double>(size, 1)); }

}  // namespace

TEST_CASE("recurrent layers agree with the reference", "[loop]") {
  check(recurrent("LSTM", 4));
  check(recurrent("GRU", 3, values({3}, {3, 1, 2}, DataType::int32)));
}

TEST_CASE("a cell that is written out is encoded once, and both directions share each step", "[loop]") {
  for (const std::string op : {"LSTM", "GRU", "RNN"}) {
    INFO(op);
    const Plan few = plan_of(recurrent(op, 3));
    const Plan many = plan_of(recurrent(op, 1003));
    CHECK(many.encoding.dispatches.size() == few.encoding.dispatches.size());
    // The matmul and the cell; beside the matmul, one row comes in and one goes out. RNN's cell is an epilogue.
    CHECK(taken(many) - taken(few) == (op == "RNN" ? 3 : 4) * std::size_t{1000});
    CHECK(many.levels.size() - few.levels.size() == 2 * 1000);
    CHECK(plan_of(recurrent(op, 1)).encoding.loops.empty());
  }
}

TEST_CASE("states may take each other's values, for any number of iterations", "[loop]") {
  const auto fibonacci = [](double iterations) {
    Network n;
    const std::string x = n.add(values({}, {1}, DataType::int32));
    const std::string last = n.add("Loop", {n.add(count(iterations)), "", x, x, x, x},
                                   body({"i", "on", "a", "b", "c", "fixed"}, {"on", "b", "sum", "sum", "fixed"},
                                        {node({"sum"}, "Add", {"a", "c"})}),
                                   4);
    n.add("Sum", {last, last + ".1", last + ".2", last + ".3"});
    return n;
  };
  expect(fibonacci(0), values({}, {4}, DataType::int32));
  expect(fibonacci(1), values({}, {1 + 2 * 2 + 1}, DataType::int32));
  expect(fibonacci(6), values({}, {13 + 2 * 21 + 1}, DataType::int32));
  expect(fibonacci(7), values({}, {21 + 2 * 34 + 1}, DataType::int32));
}

TEST_CASE("a state may be written in parts", "[loop]") {
  Network n;
  const std::string fill = n.add("Neg", {n.add(values({1}, {-1}))});
  n.add("Loop", {n.add(count(4)), "", n.add(values({3}, {10, 20, 30}))},
        body({"i", "on", "x"}, {"on", "y"},
             {node({"a", "b", "c"}, "Split", {"x"}, {{"num_outputs", 3}}), node({"sum"}, "Add", {"a", "c"}),
              node({"y"}, "Concat", {"b", "sum", fill}, {{"axis", 0}})}));
  expect(n, values({3}, {41, 22, 1}));
}

TEST_CASE("loops nest, and each piece of work runs in the outermost loop that it can", "[loop]") {
  const auto nested = [](std::int64_t rows, double inner_iterations) {
    Network n;
    const std::string x = n.add(random({2, 3}));
    const std::string iterations = n.add(count(inner_iterations));
    const Attributes inner = body({"i", "on", "v"}, {"on", "w", "w"},
                                  {node({"fixed"}, "Softmax", {x}), node({"size"}, "ReduceMax", {"row"}),
                                   node({"place"}, "Cast", {"i"}, {{"to", 1}}), node({"scaled"}, "Mul", {"v", "fixed"}),
                                   node({"w"}, "Sum", {"scaled", "size", "place"})});
    Attributes outer =
        body({"u", "row"}, {"last", "all"}, {node({"last", "all"}, "Loop", {iterations, "", "u"}, inner)});
    outer["num_scan_inputs"] = 1;
    n.add("Scan", {x, n.add(random({rows, 5}))}, outer, 2);
    return n;
  };
  check(nested(3, 2));
  check(nested(2, 3));
  const Plan plan = plan_of(nested(20, 30));
  CHECK(plan.encoding.dispatches.size() == plan_of(nested(2, 2)).encoding.dispatches.size());
  CHECK(taken(plan, "softmax") == 1);
  CHECK(taken(plan, "reduce") == 20);
  CHECK(refusal(nested(1000, 1000)).ends_with("nested loops may take at most 100000 iterations together"));
}

TEST_CASE("the tensors within an iteration share memory", "[loop]") {
  std::vector<Node> chain;
  chain.reserve(20);
  for (int link = 0; link < 20; ++link) {
    chain.push_back(node({formatted("x{}", link + 1)}, "Softmax", {formatted("x{}", link)}));
  }
  const Network n =
      single_node("Loop", body({"i", "on", "x0"}, {"on", "x20"}, chain), {count(5), {}, random({16, 16})});
  CHECK(plan_of(n).arena_bytes() == sizeof(float) * 4 * 16 * 16);
}

TEST_CASE("a computed condition takes few segments, and iterations past the end raise no error flag", "[loop]") {
  for (const std::int64_t iterations : {1, 4, 5, 300}) {
    for (const bool keeps : {false, true}) {
      const Network n = sum_until(ones(iterations), static_cast<double>(iterations), keeps);
      const Graph graph = n.graph();
      Context context(graph, registry(), gpu(), {});
      for (const std::vector<Tensor>& got : {context.run(n.inputs()), run_reference(graph, registry(), n.inputs())}) {
        CHECK(reals_of(got[0])[0] == iterations);
        if (keeps) check_close(got[1], *ones(iterations).tensor, 0);
      }
      CHECK(context.statistics().submits == (iterations <= 4 ? 2U : iterations <= 8 ? 3U : 9U));
    }
  }
  CHECK(refusal(sum_until(ones(6), 7, false)).ends_with("an index is out of range for an axis of size 6"));
}

TEST_CASE("a body may ask for a value that is computed before the loop", "[loop]") {
  Network n;
  const std::string axes = n.add("Abs", {n.add(values({1}, {-1}, DataType::int64))});
  n.add("Loop", {n.add(count(50)), "", n.add(values({1, 2}, {1, 3}))},
        body({"i", "on", "x"}, {"on", "y"},
             {node({"flipped"}, "Neg", {"x"}), node({"most"}, "ReduceMax", {"flipped", axes}),
              node({"y"}, "Sub", {"most", "flipped"})}));
  expect(n, values({1, 2}, {0, 2}));
  const Graph graph = n.graph();
  Context context(graph, registry(), gpu(), {});
  context.run(n.inputs());
  CHECK(context.statistics().submits == 2);
}

TEST_CASE("every iteration draws random numbers of its own", "[loop]") {
  const Graph graph = single_node("Loop",
                                  body({"i", "on"}, {"on", "drawn"},
                                       {node({"drawn"}, "RandomUniform", {}, {{"shape", Shape{3}}, {"seed", 1.0F}})}),
                                  {count(10), {}})
                          .graph();
  const Tensor drawn = Context(graph, registry(), gpu(), {}).run({})[0];
  CHECK(std::set(drawn.values<float>().begin(), drawn.values<float>().end()).size() == 30);
  check_close(drawn, run_reference(graph, registry(), {})[0], 0);
}

}  // namespace hekla::test
