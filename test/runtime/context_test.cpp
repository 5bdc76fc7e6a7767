#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "runtime/guards.hpp"
#include "runtime/reference.hpp"
#include "test/harness.hpp"

namespace hekla::test {
namespace {

using Catch::Matchers::ContainsSubstring;

void check_run(Context& context, const Graph& graph, const std::vector<Input>& given) {
  std::vector<Tensor> inputs;
  inputs.reserve(given.size());
  for (const Input& input : given) inputs.push_back(*input.tensor);
  check_close(context.run(inputs)[0], run_reference(graph, registry(), inputs)[0], 1e-5);
}

}  // namespace

TEST_CASE("plans are replayed, and share their weights, arena and pipelines", "[session]") {
  const Graph graph = single_node("MatMul", {}, {random({1, 16}), weight(random({16, 8}))}).graph();
  Context context(graph, registry(), gpu(), {});
  check_run(context, graph, {random({5, 16})});
  check_run(context, graph, {random({6, 16})});
  const std::size_t pipelines = gpu().pipelines->counts().pipelines;
  // The arena grows on the way, under the plans that are already recorded.
  for (const std::int64_t rows : {5, 12, 5, 8, 9}) check_run(context, graph, {random({rows, 16})});
  CHECK(context.statistics().plans == 3);
  CHECK(gpu().pipelines->counts().pipelines == pipelines);
  CHECK(context.statistics().weight_bytes == sizeof(float) * 16 * 8);
  CHECK(context.statistics().dispatches == 1);
  CHECK(context.statistics().submits == 1);
}

TEST_CASE("the cache of plans is bounded", "[session]") {
  const Graph graph = single_node("ConstantOfShape", {}, {values({1}, {1}, DataType::int64)}).graph();
  Context context(graph, registry(), gpu(), {.warning = [](auto) {}});
  const auto shape = [](std::int64_t size) { return values({1}, {static_cast<double>(size)}, DataType::int64); };
  for (std::int64_t size = 1; size <= std::int64_t{CompiledModel::most_plans} + 1; ++size)
    check_run(context, graph, {shape(size)});
  check_run(context, graph, {shape(2)});
  CHECK(context.statistics().plans == CompiledModel::most_plans + 1);
  check_run(context, graph, {shape(1)});
  CHECK(context.statistics().plans == CompiledModel::most_plans + 2);
}

TEST_CASE("a long model runs at more shapes than the device has descriptor sets for", "[session]") {
  // Each shape takes over 4096 sets, and lavapipe has 50,000.
  constexpr int layers = 2100;
  Network n;
  // The shape is an input, so that each has a plan of its own.
  std::string x = n.add("Expand", {n.add(random({1, 4})), n.add(random({2}, DataType::int64))});
  for (int layer = 0; layer < layers; ++layer) x = n.add("Softmax", {n.add("Hardmax", {x})});
  const Graph graph = n.graph();
  Context context(graph, registry(), *DeviceAccess::gpu(DeviceAccess::open({}, {}, false)), {.warning = [](auto) {}});
  for (int rows = 14; rows > 0; --rows) {
    check_run(context, graph, {random({rows, 4}), values({2}, {1.0 * rows, 4}, DataType::int64)});
  }
  CHECK(context.statistics().dispatches >= 2 * layers);
}

TEST_CASE("an input that decides a shape joins the plan's key", "[session]") {
  const auto axes = [](double axis) { return values({1}, {axis}, DataType::int64); };
  const Graph graph = single_node("ReduceSum", {}, {random({3, 3}), axes(0)}).graph();
  Context context(graph, registry(), gpu(), {});
  for (const double axis : {0, 1, 0}) check_run(context, graph, {random({3, 3}), axes(axis)});
  CHECK(context.statistics().plans == 2);
}

TEST_CASE("a computed shape cuts the run into segments, which are replayed too", "[session]") {
  Network n;
  const std::string x = n.add("Softmax", {n.add(random({6, 5}))});
  const std::string count = n.add("Abs", {n.add(values({1}, {2}, DataType::int64))});
  const std::string rows = n.add("Slice", {x, n.add(list({0})), count});
  n.add("Neg", {n.add("Slice", {rows, n.add(list({0})), n.add("Add", {count, n.add(list({1}))}), n.add(list({1}))})});
  n.expose(x);
  check(n);

  Graph graph = n.graph();
  std::ranges::reverse(graph.outputs);
  Context context(graph, registry(), gpu(), {});
  for (const double size : {2, -3, -2, 3})
    check_run(context, graph, {random({6, 5}), values({1}, {size}, DataType::int64)});
  // One first segment, and two more for each of two answers. The softmax is carried through, not done again.
  CHECK(context.statistics().plans == 5);
  CHECK(context.statistics().submits == 3);
  CHECK(context.statistics().dispatches == 4);
}

TEST_CASE("a computed condition chooses its branch in every run", "[session]") {
  Network n;
  const std::string x = n.add("Tanh", {n.add(random({4}))});
  const auto branch = [&](const char* op) {
    const Node node{.op = op, .version = 23, .inputs = {x}, .outputs = {"inner"}};
    return std::make_shared<const Graph>(Graph{.outputs = {{.name = "inner"}}, .nodes = {node}});
  };
  const std::string positive = n.add("Less", {n.add(number(0)), n.add("ReduceSum", {x})});
  n.add("If", {positive}, {{"then_branch", branch("Exp")}, {"else_branch", branch("Neg")}});
  const Graph graph = n.graph();
  Context context(graph, registry(), gpu(), {});
  for (const double low : {1, -2, 1, -2}) check_run(context, graph, {between(low, low + 1, {4})});
  CHECK(context.statistics().plans == 3);
}

TEST_CASE("constants that depend on a shape are not confused between plans", "[session]") {
  Network n;
  const std::string x = n.add(random({2, 4}));
  const std::string rows = n.add("Cast", {n.add("Shape", {x}, {{"end", 1}})}, {{"to", 1}});
  n.add("Add", {x, n.add("Mul", {n.add(weight(random({4}))), rows})});
  const Graph graph = n.graph();
  Context context(graph, registry(), gpu(), {});
  for (const std::int64_t size : {2, 3, 2}) check_run(context, graph, {random({size, 4})});
}

TEST_CASE("the guards notice a write outside every tensor", "[session]") {
  const Plan plan = plan_of(single_node("Neg", {}, {random({3})}), {.guard_bytes = Guards::bytes});
  const vulkan::Range arena = allocate(gpu().device, plan.arena_bytes(), vulkan::Memory::host, "test");
  const Area area{.tensors = {{0, {.size = 12}}}, .bytes = 256};
  const vulkan::Range results = allocate(gpu().device, area.bytes, vulkan::Memory::host, "test");
  const Guards guards(gpu().device, plan, {.arena = {arena}, .results = results}, area);
  results.mapped()[11] = std::byte{0};
  arena.mapped()[11] = std::byte{0};
  CHECK_NOTHROW(guards.check());
  for (const vulkan::Range& range : {arena, results}) {
    const std::byte before = std::exchange(range.mapped()[12], std::byte{0});
    CHECK_THROWS_WITH(guards.check(), ContainsSubstring("a kernel wrote outside its tensors, at byte"));
    range.mapped()[12] = before;
  }
}

}  // namespace hekla::test
