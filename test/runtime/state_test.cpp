#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <limits>

#include "backend/execution/host_tensor.hpp"
#include "test/harness.hpp"

namespace hekla::test {
namespace {

using Catch::Matchers::ContainsSubstring;

using Names = std::vector<std::string>;

constexpr std::int64_t batch = 2;
constexpr std::int64_t heads = 2;
constexpr std::int64_t features = 4;
constexpr std::int64_t last = std::numeric_limits<std::int64_t>::max();

/// A graph that appends `x` to a cache, with the sizes that exporters work out from it. Tests add what reads them.
struct Decoder : Network {
  std::string x = add(random({1}));
  std::string mask = add(random({1}, DataType::int64));
  std::string past = add(random({1}));
  std::string present = add("Concat", {past, x}, {{"axis", -2}});
  std::string before = add("Shape", {past}, {{"start", 2}, {"end", 3}});
  std::string added = add("Shape", {x}, {{"start", 2}, {"end", 3}});
  std::string total = add("Add", {before, added});
  /// Outputs, and the inputs that they are bound to.
  std::map<std::string, std::string> bound{{present, past}};

  /// Binds another output to `past`.
  void bind_instead(const std::string& output) { bound = {{output, past}}; }
  std::string ints(const Shape& elements) { return add(list(elements)); }
  std::string join(Names parts) { return add("Concat", std::move(parts), {{"axis", 0}}); }
  std::string as(DataType type, const std::string& y) {
    return add("Cast", {y}, {{"to", static_cast<std::int64_t>(type)}});
  }
  std::string range(const std::string& start, const std::string& end) {
    return add("Range", {add("Squeeze", {start}), add("Squeeze", {end}), add(number(1, DataType::int64))});
  }
  std::string ones(const std::string& shape) { return add("Expand", {add(number(1)), shape}); }

  [[nodiscard]] Model model() {
    for (const auto& [output, input] : bound) expose(output);
    Graph whole = graph();
    std::ranges::stable_sort(whole.outputs, {}, &TensorInfo::name);
    whole.outputs.erase(std::ranges::unique(whole.outputs, {}, &TensorInfo::name).begin(), whole.outputs.end());
    return Model::from_graph(std::move(whole));
  }
};

Tensor empty_cache() { return {DataType::float32, {batch, heads, 0, features}, {}}; }

/// Takes a bound session and stateless runs on the reference through the same tokens, and compares all that they give.
class Comparison {
 public:
  explicit Comparison(Decoder n, Precision precision = Precision::fp32)
      : n_(std::move(n)),
        model_(n_.model()),
        session_(model_, DeviceAccess::wrap(gpu()), {.precision = precision}),
        reference_(model_, Device::open("reference")),
        tolerance_(precision == Precision::fp16 ? 5e-3 : 2e-5) {
    for (const auto& [output, input] : n_.bound) session_.bind(output, input, empty_cache());
    reset();
  }

  Session& session() { return session_; }

  void reset() {
    session_.reset_state();
    for (const auto& [output, input] : n_.bound) state_[input] = empty_cache();
  }

  [[nodiscard]] Tensors inputs(std::int64_t tokens) const {
    const std::int64_t total = state_.at(n_.past).shape()[2] + tokens;
    Integers seen = integers_of(*between(0, 2, {batch, total}, DataType::int64).tensor);
    seen[0] = seen[total] = 1;
    return {{n_.x, *random({batch, heads, tokens, features}).tensor},
            {n_.mask, make_tensor(DataType::int64, {batch, total}, seen)}};
  }

  void take(std::initializer_list<std::int64_t> steps) {
    for (const std::int64_t tokens : steps) {
      INFO(tokens << " tokens after " << state_.at(n_.past).shape()[2]);
      Tensors given = inputs(tokens);
      const Tensors got = session_.run(given);
      given.merge(state_);
      Tensors wanted = reference_.run(given);
      for (const auto& [output, input] : n_.bound) state_[input] = wanted.extract(output).mapped();
      REQUIRE(got.size() == wanted.size());
      for (const auto& [name, tensor] : wanted) check_close(got.at(name), tensor, tolerance_);
    }
    for (const auto& [name, tensor] : session_.state()) check_close(tensor, state_.at(name), tolerance_);
  }

  void expect(std::uint64_t plans, std::uint64_t copies) const {
    CHECK(session_.statistics().plans == plans);
    CHECK(session_.statistics().state_copies == copies);
  }

 private:
  Decoder n_;
  Model model_;
  Session session_;
  Session reference_;
  double tolerance_;
  Tensors state_;
};

/// One plan must serve the steps after the first, which has an empty cache.
void check_one_plan(const Decoder& n) {
  Comparison both(n);
  both.take({2, 2, 2, 2, 2});
  both.expect(2, 0);
}

std::string causal(Decoder& n) {
  const std::string queries = n.add("Unsqueeze", {n.range(n.before, n.total), n.ints({1})});
  return n.add("LessOrEqual", {n.range(n.ints({0}), n.total), queries});
}

std::string unpadded(Decoder& n) { return n.as(DataType::boolean, n.add("Unsqueeze", {n.mask, n.ints({1, 2})})); }

Decoder written_out_attention() {
  Decoder n;
  const std::string lowest = n.add(number(std::numeric_limits<float>::lowest()));
  const std::string bias = n.add("Where", {n.add("And", {causal(n), unpadded(n)}), n.add(number(0)), lowest});
  const std::string scores = n.add("MatMul", {n.x, n.add("Transpose", {n.present}, {{"perm", Shape{0, 1, 3, 2}}})});
  n.add("MatMul", {n.add("Softmax", {n.add("Add", {scores, bias})}), n.present});
  return n;
}

}  // namespace

TEST_CASE("a decoder has a plan for each capacity, and never copies its cache", "[session][state]") {
  Comparison both(written_out_attention(), GENERATE(Precision::fp32, Precision::fp16));
  both.take({1, 1, 1, 251, 1, 1, 1, 1});
  // Single tokens after 0, after 1, up to 256 and up to 512, and the long step.
  both.expect(5, 0);

  // What an earlier sequence left must not reach the next, even if it was NaN.
  Tensors poisoned = both.inputs(1);
  poisoned.begin()->second = *values({batch, heads, 1, features}, std::vector(16, std::nan(""))).tensor;
  both.session().reset_state();
  for (const std::int64_t total : {1, 2}) {
    poisoned.rbegin()->second = *between(1, 2, {batch, total}, DataType::int64).tensor;
    both.session().run(poisoned);
  }
  both.reset();
  both.take({1, 1, 1});
  both.expect(5, 0);
}

TEST_CASE("the Attention operator appends to its past in place", "[session][state]") {
  Decoder n;
  const Names past{n.add(random({1})), n.add(random({1}))};
  const std::string mask = GENERATE(false, true) ? unpadded(n) : n.as(DataType::float32, unpadded(n));
  const std::string y =
      n.add("Attention", {n.x, n.x, n.add("Neg", {n.x}), mask, past[0], past[1]}, {{"is_causal", 1}}, 3);
  n.bound.insert({{y + ".1", past[0]}, {y + ".2", past[1]}});
  check_one_plan(n);
}

TEST_CASE("masks and positions follow the length in the ways that exporters write them", "[session][state]") {
  Decoder n;
  const std::string square = n.join({n.added, n.total});
  SECTION("sliced from a table") {
    const std::string table = n.add(weight(random({80, 80})));
    n.add("Slice", {table, n.join({n.before, n.ints({0})}), n.join({n.total, n.total})});
    n.add("Gather", {table, n.range(n.before, n.total)});
  }
  SECTION("counted from the end") {
    n.add("Slice", {n.present, n.add("Neg", {n.added}), n.ints({last}), n.ints({2})});
    n.add("Gather", {n.present, n.ints({-1, 0})}, {{"axis", 2}});
  }
  SECTION("by Trilu, and joined to zeros") {
    n.add("Trilu", {n.ones(square), n.add("Squeeze", {n.before})}, {{"upper", 0}});
    const std::string zeros = n.add("ConstantOfShape", {n.join({n.added, n.before})});
    n.add("Concat", {zeros, n.add("Trilu", {n.ones(n.join({n.added, n.added}))})}, {{"axis", 1}});
  }
  SECTION("expanded to a shape with open sizes") {
    const std::string shape = n.join({n.ints({-1, -1}), square});
    const std::string open = n.add("Equal", {shape, n.ints({-1})});
    n.add("Expand", {unpadded(n), n.add("Where", {open, n.ints({1}), n.add("Max", {shape, n.ints({1})})})});
  }
  SECTION("summed") {
    n.add("CumSum", {n.add("Add", {n.mask, n.ints({1})}), n.ints({1})}, {{"reverse", 1}});
    n.add("ReduceSum", {n.add("Exp", {n.present}), n.ints({2})});
    n.add("Size", {n.present});
  }
  SECTION("gathered from the flattened mask") {
    const std::string rows = n.add("Mul", {n.add(weight(values({2, 1}, {0, 1}, DataType::int64))), n.total});
    const std::string places = n.add("Add", {rows, n.range(n.ints({0}), n.total)});
    const std::string flat =
        n.add("Reshape", {n.add("Gather", {n.add("Flatten", {n.mask}, {{"axis", 2}}), places}), n.ints({-1})});
    n.add("Reshape", {flat, n.add("Shape", {places})});
  }
  SECTION("gathered and scattered by tuples") {
    const std::string column = n.add("Unsqueeze", {n.range(n.ints({0}), n.total), n.ints({1})});
    const std::string row = n.add("Expand", {n.ints({1}), n.add("Shape", {column})});
    const std::string picked = n.add("GatherND", {n.mask, n.add("Concat", {row, column}, {{"axis", 1}})});
    const std::string backwards = n.add("Sub", {n.ints({-1}), column});
    n.add("ScatterND", {n.mask, n.add("Concat", {n.add("Sub", {row, row}), backwards}, {{"axis", 1}}), picked});
  }
  SECTION("within a branch") {
    const Node node{
        .op = "Softmax", .version = 23, .inputs = {n.present}, .outputs = {"inner"}, .attributes = {{"axis", 2}}};
    const auto branch = std::make_shared<const Graph>(Graph{.outputs = {{.name = "inner"}}, .nodes = {node}});
    n.add("If", {n.add("Less", {n.before, n.ints({1000})})}, {{"then_branch", branch}, {"else_branch", branch}});
  }
  check_one_plan(n);
}

TEST_CASE("a plan ends at the length where the graph starts to do something else", "[session][state]") {
  Decoder n;
  // A window of the latest five positions, which first grows and then slides.
  n.add("Slice", {n.present, n.ints({-5}), n.ints({last}), n.ints({2})});
  Comparison both(n);
  both.take({2, 1, 1, 1, 1, 1, 1, 1});
  both.expect(3, 0);
}

TEST_CASE("any rule follows the length, unless it takes the plain number", "[session][state]") {
  Decoder n;
  SECTION("a mean along it") { n.add("ReduceMean", {n.present, n.ints({2})}); }
  SECTION("a size that is not linear") { n.ones(n.add("Mul", {n.total, n.total})); }
  SECTION("a read of the past") { n.add("ReduceSum", {n.past}); }
  check_one_plan(n);
}

TEST_CASE("a cache is not copied even where each length needs a plan", "[session][state]") {
  Decoder n;
  n.add("TopK", {n.present, n.ints({1})}, {{"axis", 2}}, 2);
  Comparison both(n);
  both.take({2, 1, 1, 1});
  both.expect(4, 0);
}

TEST_CASE("a cache that passes through Casts stays in halves, and is appended to in place", "[session][state]") {
  Decoder n;
  const std::string halves =
      n.add("Concat", {n.as(DataType::float16, n.past), n.as(DataType::float16, n.x)}, {{"axis", 2}});
  n.bind_instead(n.as(DataType::float32, halves));
  // Unread, it would be an output that needs the past in floats.
  n.add("Shape", {n.present});
  n.as(DataType::float32, n.add("ReduceMax", {halves, n.ints({2})}));
  Comparison both(n, GENERATE(Precision::model, Precision::fp16, Precision::fp32));
  both.take({3, 1, 1, 1, 1, 1});
  both.expect(2, 0);
}

TEST_CASE("a cache that is cut to a sliding window is appended to until it is full", "[session][state]") {
  Decoder n;
  n.bind_instead(n.add("Slice", {n.present, n.ints({-6}), n.ints({last}), n.ints({2})}));
  n.add("ReduceSum", {n.present, n.ints({2})});
  Comparison both(n, GENERATE(Precision::fp32, Precision::fp16));
  both.take({2, 1, 1, 1, 1, 1, 1, 1, 1, 1});
  both.expect(3, 0);
}

TEST_CASE("a placeholder without elements leaves its state as it is", "[session][state]") {
  Network n;
  const Names in{n.add(random({1})), n.add(random({1})), n.add(random({1}, DataType::boolean))};
  const Node made{.op = "Neg", .version = 23, .inputs = {in[0]}, .outputs = {"inner"}};
  const Graph first{.outputs = {{.name = "inner"}}, .nodes = {made}};
  const Graph later{.outputs = {{.name = "inner"}},
                    .initializers = {{"inner", Tensor(DataType::float32, {0, 2, 1}, {})}}};
  const std::string present = n.add(
      "If", {in[2]},
      {{"then_branch", std::make_shared<const Graph>(later)}, {"else_branch", std::make_shared<const Graph>(first)}});
  const std::string y = n.add("ReduceSum", {in[1]}, {{"keepdims", 0}});
  for (const Device& device : {DeviceAccess::wrap(gpu()), Device::open("reference")}) {
    Session session(Model::from_graph(n.graph()), device);
    session.bind(present, in[1], Tensor(DataType::float32, {1, 2, 0}, {}));
    for (const double step : {0, 1, 1, 1}) {
      const Tensors given{{in[0], *values({1, 2, 3}, {1, 2, 3, 4, 5, 6}).tensor},
                          {in[2], *values({1}, {step}, DataType::boolean).tensor}};
      check_close(session.run(given).at(y), *values({}, {-21 * step}).tensor, 0);
    }
    CHECK(session.statistics().state_copies == 0);
  }
}

TEST_CASE("a cache past its reserve is copied once, and one of halves rounds", "[session][state]") {
  Comparison both(Decoder(), Precision::fp16);
  both.take({900, 24, 24});
  both.expect(2, 0);
  both.take({100, 24});
  both.expect(4, 1);

  Tensors inputs = both.inputs(1);
  inputs.begin()->second = *values({batch, heads, 1, features}, std::vector(16, 1.0001)).tensor;
  both.session().run(inputs);
  CHECK(both.session().state().begin()->second.values<float>().back() == 1);
}

TEST_CASE("a first step past the reserve leaves room for the next", "[session][state]") {
  Comparison both{Decoder()};
  both.take({1500, 1, 1});
  both.expect(2, 0);
}

TEST_CASE("a run that fails leaves the state as it was", "[session][state]") {
  Decoder n;
  const std::string picked = n.add("Gather", {n.add(weight(random({2}))), n.mask});
  n.add("Add", {picked, n.add("ReduceSum", {n.present}, {{"keepdims", 0}})});
  Comparison both(n);
  both.take({1, 1});
  Tensors bad = both.inputs(3);
  bad.at(n.mask) = *between(2, 3, {batch, 5}, DataType::int64).tensor;
  CHECK_THROWS_WITH(both.session().run(bad), ContainsSubstring("an index is out of range"));
  both.take({1});
}

TEST_CASE("state of a fixed size stays on the device, and can be given, read and reset", "[session][state]") {
  Network n;
  const Names in{n.add(random({3})), n.add(random({3})), n.add(random({3}))};
  const std::string sum = n.add("Add", {in[0], in[1]});
  const std::string kept = n.add("Identity", {in[2]});
  const std::string y = n.add("Mul", {sum, in[2]});
  n.expose(sum);
  const auto all = [](double value) { return *values({3}, {value, value, value}).tensor; };
  for (const Device& device : {DeviceAccess::wrap(gpu()), Device::open("reference")}) {
    Session session(Model::from_graph(n.graph()), device);
    session.bind(sum, in[1], all(10));
    session.bind(kept, in[2], all(2));
    for (const double wanted : {22, 24, 26}) check_close(session.run({{in[0], all(1)}}).at(y), all(wanted), 0);
    check_close(session.state().at(in[1]), all(13), 0);
    check_close(session.run({{in[0], all(1)}, {in[1], all(100)}}).at(y), all(202), 0);
    session.reset_state();
    const Tensors outputs = session.run({{in[0], all(1)}});
    CHECK(outputs.size() == 1);
    check_close(outputs.at(y), all(22), 0);
    CHECK(session.statistics().plans <= 1);
    CHECK(session.statistics().state_copies == 0);

    CHECK_THROWS_WITH(session.bind(y, in[1], all(0)), ContainsSubstring("\" already"));
    CHECK_THROWS_WITH(session.bind(sum, in[0], all(0)), ContainsSubstring("\" already"));
    CHECK_THROWS_WITH(session.bind("absent", in[0], all(0)), ContainsSubstring("the model has no output \"absent\""));
  }
}

TEST_CASE("state may decide a shape", "[session][state]") {
  Network n;
  const std::string count = n.add(random({1}));
  const std::string next = n.add("Add", {count, n.add(number(1))});
  const std::string y = n.add("ConstantOfShape", {n.add("Cast", {count}, {{"to", 7}})});
  Session session(Model::from_graph(n.graph()), DeviceAccess::wrap(gpu()));
  session.bind(next, count, *values({1}, {1}).tensor);
  for (const std::int64_t size : {1, 2, 3}) CHECK(session.run({}).at(y).shape() == Shape{size});
}

TEST_CASE("a decoded token allocates nothing, updates no descriptor and records nothing", "[session][state]") {
  Gpu unguarded = gpu();
  unguarded.validate = false;
  Decoder n = written_out_attention();
  Session session(n.model(), DeviceAccess::wrap(unguarded));
  session.bind(n.present, n.past, empty_cache());
  vulkan::Activity before;
  for (std::int64_t total = 1; total <= 256; ++total) {
    session.run({{n.x, *random({batch, heads, 1, features}).tensor},
                 {n.mask, *between(1, 2, {batch, total}, DataType::int64).tensor}});
    if (total == 3) before = activity_of(gpu().device);
  }
  CHECK(activity_of(gpu().device) == before);
}

}  // namespace hekla::test
