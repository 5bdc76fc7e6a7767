#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <random>

#include "ops/builder.hpp"
#include "runtime/reference.hpp"
#include "test/harness.hpp"

namespace hekla::test {
namespace {

/// Grows a network of rank-3 values from two inputs [batch, length, 8], of which only the batch is the same. It
/// computes with shapes as exported models do, and so runs at any sizes, unless the reference refuses them too.
class OpenGraph {
 public:
  explicit OpenGraph(unsigned seed) : dice_(seed) {
    const std::int64_t batches = fresh();
    for (int input = 0; input < 2; ++input) known_.push_back({n_.add(random({1})), {batches, fresh(), 8}});
  }

  Graph grown(int steps) {
    using Self = OpenGraph;
    constexpr std::array kinds{&Self::activate,     &Self::combine, &Self::transpose,      &Self::cut,
                               &Self::cut_by_shape, &Self::join,    &Self::flatten,        &Self::reduce,
                               &Self::project,      &Self::attend,  &Self::count,          &Self::triangle,
                               &Self::look_up,      &Self::branch,  &Self::repeat,         &Self::pad,
                               &Self::scale,        &Self::along,   &Self::attend_causally};
    for (int step = 0; step < steps; ++step) {
      const Known x = known_[known_.size() - 1 - roll(std::min<std::int64_t>(3, std::ssize(known_)))];
      known_.push_back((this->*kinds.at(roll(kinds.size())))(x));
    }
    return n_.graph();
  }

 private:
  /// A negative size stands for one that depends on the inputs, and equal ones are equal in every run.
  struct Known {
    std::string name;
    Shape shape;
  };

  std::int64_t roll(std::int64_t sides) { return static_cast<std::int64_t>(dice_() % sides); }
  std::int64_t fresh() { return --last_open_; }
  std::string ints(const Shape& numbers) { return n_.add(list(numbers)); }
  std::string axis_size(const Known& x, std::int64_t axis) {
    return n_.add("Gather", {n_.add("Shape", {x.name}), ints({axis})});
  }
  std::string any_size() { return axis_size(known_[roll(std::ssize(known_))], roll(3)); }
  std::string floats(const std::string& x) { return n_.add("Cast", {x}, {{"to", 1}}); }
  std::string range(const std::string& start, const std::string& end) {
    return n_.add("Range", {n_.add("Squeeze", {start}), n_.add("Squeeze", {end}), n_.add(number(1, DataType::int64))});
  }
  /// The first value that differs from `x` at most along `axis`.
  Known partner(const Known& x, std::int64_t axis) {
    return *std::ranges::find_if(known_, [&](Known y) {
      if (axis >= 0) y.shape[axis] = x.shape[axis];
      return y.shape == x.shape;
    });
  }

  Known activate(const Known& x) { return {n_.add(std::array{"Tanh", "Relu", "Neg"}.at(roll(3)), {x.name}), x.shape}; }
  Known combine(const Known& x) {
    return {n_.add(roll(2) == 0 ? "Add" : "Max", {partner(x, -1).name, x.name}), x.shape};
  }

  Known transpose(const Known& x) {
    Shape order{0, 1, 2};
    const std::int64_t axis = roll(2);
    std::swap(order[axis], order[2 - roll(2 - axis)]);
    return {n_.add("Transpose", {x.name}, {{"perm", order}}),
            {x.shape[order[0]], x.shape[order[1]], x.shape[order[2]]}};
  }

  Known sliced(Known x, const std::string& start, const std::string& end, std::int64_t step) {
    const std::int64_t axis = roll(3);
    x.shape[axis] = fresh();
    return {n_.add("Slice", {x.name, start, end, ints({axis}), ints({step})}), x.shape};
  }
  Known cut(const Known& x) {
    constexpr std::array<std::array<std::int64_t, 3>, 7> bounds{{{1, INT64_MAX, 1},
                                                                 {-5, INT64_MAX, 1},
                                                                 {0, -1, 1},
                                                                 {0, 6, 1},
                                                                 {0, INT64_MAX, 2},
                                                                 {-1, INT64_MIN, -1},
                                                                 {2, -3, 3}}};
    const auto [start, end, step] = bounds.at(roll(bounds.size()));
    return sliced(x, ints({start}), ints({end}), step);
  }
  Known cut_by_shape(const Known& x) {
    const std::string size = any_size();
    const std::string bound =
        n_.add(std::array{"Div", "Sub", "Mod", "Min", "Max"}.at(roll(5)), {size, ints({2 + roll(4)})});
    return roll(2) == 0 ? sliced(x, ints({0}), bound, 1) : sliced(x, bound, ints({INT64_MAX}), 1);
  }

  Known join(const Known& given) {
    Known x = given;
    const std::int64_t axis = roll(3);
    const Known y = partner(x, axis);
    x.shape[axis] = fresh();
    return {n_.add("Concat", {y.name, x.name}, {{"axis", axis}}), x.shape};
  }

  Known flatten(const Known& x) {
    const std::string merged = roll(2) == 0 ? ints({-1}) : n_.add("Mul", {axis_size(x, 0), axis_size(x, 1)});
    const std::string shape = n_.add("Concat", {ints({1}), merged, axis_size(x, 2)}, {{"axis", 0}});
    return {n_.add("Reshape", {x.name, shape}, {{"allowzero", 1}}), {1, fresh(), x.shape[2]}};
  }

  Known reduce(const Known& given) {
    Known x = given;
    const std::int64_t axis = roll(3);
    const std::string y =
        n_.add(std::array{"ReduceSum", "ReduceMean", "ReduceMax"}.at(roll(3)), {x.name, ints({axis})});
    x.shape[axis] = 1;
    // Of no elements, a mean is NaN and a maximum infinite.
    return {n_.add("Where", {n_.add("IsNaN", {y}), n_.add(number(0)), n_.add("Tanh", {y})}), x.shape};
  }

  Known along(const Known& x) {
    const std::int64_t axis = roll(3);
    if (roll(2) == 0) return {n_.add("Softmax", {x.name}, {{"axis", axis}}), x.shape};
    return {n_.add("Tanh", {n_.add("CumSum", {x.name, ints({axis})})}), x.shape};
  }

  Known project(const Known& x) {
    if (x.shape[2] > 0)
      return {n_.add("MatMul", {x.name, n_.add(weight(between(-0.4, 0.4, {x.shape[2], 8})))}),
              {x.shape[0], x.shape[1], 8}};
    const std::string turned = n_.add("Transpose", {x.name}, {{"perm", Shape{0, 2, 1}}});
    return {n_.add("Tanh", {n_.add("MatMul", {x.name, turned})}), {x.shape[0], x.shape[1], x.shape[1]}};
  }

  Known attend(const Known& x) {
    const Known keys = partner(x, 1);
    const std::string scores = n_.add("MatMul", {x.name, n_.add("Transpose", {keys.name}, {{"perm", Shape{0, 2, 1}}})});
    const std::string scaled = n_.add("Mul", {scores, n_.add(number(0.125))});
    return {n_.add("MatMul", {n_.add("Softmax", {scaled}), keys.name}), x.shape};
  }

  Known attend_causally(const Known& x) {
    const Known keys = partner(x, 1);
    const Attributes causal{{"is_causal", 1}, {"q_num_heads", 1}, {"kv_num_heads", 1}, {"scale", 0.25F}};
    return {n_.add("Attention", {x.name, keys.name, keys.name}, causal), x.shape};
  }

  /// Adds positions that start at some other size.
  Known count(const Known& x) {
    const std::string start = any_size();
    const std::string positions = floats(range(start, n_.add("Add", {start, axis_size(x, 1)})));
    return {n_.add("Add", {x.name, n_.add("Unsqueeze", {n_.add("Sin", {positions}), ints({1})})}), x.shape};
  }

  Known triangle(const Known& x) {
    const std::string diagonal = n_.add("Squeeze", {n_.add("Sub", {axis_size(x, 2), axis_size(x, 1)})});
    return {n_.add("Trilu", {x.name, diagonal}, {{"upper", roll(2)}}), x.shape};
  }

  Known look_up(const Known& x) {
    const std::int64_t axis = roll(3);
    const std::string rows = range(ints({0}), axis_size(x, axis));
    if (roll(2) == 0) return {n_.add("Gather", {x.name, n_.add("Sub", {ints({-1}), rows})}, {{"axis", axis}}), x.shape};
    const std::string table = n_.add("Gather", {n_.add(weight(random({200}))), rows});
    return {n_.add("Mul", {x.name, n_.add("Unsqueeze", {table, ints(axis == 0   ? Shape{1, 2}
                                                                    : axis == 1 ? Shape{1}
                                                                                : Shape{0})})}),
            x.shape};
  }

  Known branch(const Known& x) {
    const auto arm = [&](const char* op) {
      const Node node{.op = op, .version = 23, .inputs = {x.name}, .outputs = {"inner"}};
      return std::make_shared<const Graph>(Graph{.outputs = {{.name = "inner"}}, .nodes = {node}});
    };
    const std::string size = any_size();
    const std::string other = roll(2) == 0 ? any_size() : ints({3 + roll(10)});
    const std::string condition = n_.add(roll(2) == 0 ? "Less" : "Equal", {size, other});
    n_.expose(x.name);
    return {n_.add("If", {condition}, {{"then_branch", arm("Cos")}, {"else_branch", arm("Neg")}}), x.shape};
  }

  Known repeat(const Known& given) {
    Known x = given;
    const std::int64_t axis = roll(3);
    if (x.shape[axis] == 1) {
      const Known like = known_[roll(2)];
      std::vector<std::string> sizes(3, ints({1}));
      sizes[axis] = axis_size(like, 1);
      x.shape[axis] = like.shape[1];
      return {n_.add("Expand", {x.name, n_.add("Concat", sizes, {{"axis", 0}})}), x.shape};
    }
    Shape repeats(3, 1);
    repeats[axis] = 2;
    x.shape[axis] = fresh();
    return {n_.add("Tile", {x.name, ints(repeats)}), x.shape};
  }

  Known pad(const Known& given) {
    Known x = given;
    const std::int64_t axis = roll(3);
    x.shape[axis] = fresh();
    const Shape amounts{roll(3), roll(2)};
    return {n_.add("Pad", {x.name, ints(amounts), "", ints({axis})}), x.shape};
  }

  /// A size as data.
  Known scale(const Known& x) {
    const std::string size = floats(n_.add("Add", {any_size(), ints({1})}));
    return {n_.add("Div", {x.name, n_.add("Sqrt", {size})}), x.shape};
  }

  std::mt19937 dice_;
  Network n_;
  std::vector<Known> known_;
  std::int64_t last_open_ = 0;
};

void check_open_graph(unsigned seed, int runs) {
  const Graph graph = OpenGraph(seed).grown(7);
  Context context(graph, registry(), gpu(seed % 3 == 2 ? Limits::minimum : Limits::device), {.warning = [](auto) {}});
  std::mt19937 dice(seed);
  // Mostly within one range, where the guards alone tell sizes apart.
  constexpr std::array<std::int64_t, 18> lengths{0, 1, 2, 2, 3, 4, 5, 5, 6, 6, 7, 7, 8, 8, 9, 12, 16, 17};
  for (int run = 0; run < runs; ++run) {
    const std::int64_t batches = seed % 2 == 0 ? 2 : lengths.at(dice() % 8);
    const std::array shapes{Shape{batches, lengths.at(dice() % 18), 8}, Shape{batches, lengths.at(dice() % 18), 8}};
    INFO("seed " << seed << ", shapes " << to_string(shapes[0]) << " and " << to_string(shapes[1]));
    const std::array inputs{*between(-1, 1, shapes[0]).tensor, *between(-1, 1, shapes[1]).tensor};
    std::vector<Tensor> wanted;
    try {
      wanted = run_reference(graph, registry(), inputs);
    } catch (const Error& refusal) {
      CHECK_THROWS_WITH(context.run(inputs), refusal.what());
      continue;
    }
    const std::vector<Tensor> got = context.run(inputs);
    check_close(got, wanted, 2e-4);
  }
}

/// A layer of an encoder as it is exported, for inputs [batch, length].
Graph encoder_layer() {
  Network n;
  const auto ints = [&](const Shape& numbers) { return n.add(list(numbers)); };
  const std::string ids = n.add(random({1}, DataType::int64));
  const std::string mask = n.add(random({1}, DataType::int64));
  const std::string length = n.add("Gather", {n.add("Shape", {ids}), ints({1})});
  const std::string positions = n.add("Slice", {ints(axes_between(0, 512)), ints({0}), length});
  const std::string x = n.add("Add", {n.add("Gather", {n.add(weight(random({10, 16}))), ids}),
                                      n.add("Gather", {n.add(weight(random({512, 16}))), positions})});
  const auto heads_of = [&](const Shape& order) {
    const std::string projected = n.add("MatMul", {x, n.add(weight(between(-0.2, 0.2, {16, 16})))});
    const std::string shape = n.add("Concat", {ints({1}), length, ints({2, 8})}, {{"axis", 0}});
    return n.add("Transpose", {n.add("Reshape", {projected, shape})}, {{"perm", order}});
  };
  const std::string seen = n.add("Cast", {n.add("Unsqueeze", {mask, ints({1, 2})})}, {{"to", 1}});
  const std::string bias = n.add("Mul", {n.add("Sub", {n.add(number(1)), seen}), n.add(number(-1e4))});
  const std::string scores = n.add("Add", {n.add("MatMul", {heads_of({0, 2, 1, 3}), heads_of({0, 2, 3, 1})}), bias});
  const std::string mixed = n.add("MatMul", {n.add("Softmax", {scores}), heads_of({0, 2, 1, 3})});
  const std::string joined =
      n.add("Reshape", {n.add("Transpose", {mixed}, {{"perm", Shape{0, 2, 1, 3}}}), ints({0, 0, -1})});
  n.add("LayerNormalization", {n.add("Add", {x, joined}), n.add(weight(random({16})))});
  return n.graph();
}

}  // namespace

TEST_CASE("one context runs a random graph at many sizes", "[sizes]") {
  check_open_graph(GENERATE(range(0U, 10U)), 24);
}

TEST_CASE("one context runs each of many random graphs at many sizes", "[.][long][sizes-long]") {
  check_open_graph(GENERATE(range(10U, 400U)), 60);
}

TEST_CASE("an encoder takes few plans for all its lengths, and no more dispatches", "[sizes]") {
  const Graph graph = encoder_layer();
  Context context(graph, registry(), gpu(), {});
  std::optional<std::uint64_t> dispatches;
  for (const std::int64_t length : {100, 512, 8,   2,   16,  9,   17,  32,  33,  48,  49,  64, 65,  128,
                                    129, 160, 161, 192, 193, 256, 257, 320, 321, 384, 385, 10, 511, 1}) {
    const std::array inputs{*between(0, 10, {1, length}, DataType::int64).tensor,
                            *between(0, 2, {1, length}, DataType::int64).tensor};
    check_close(context.run(inputs)[0], run_reference(graph, registry(), inputs)[0], 2e-3);
    if (!dispatches) dispatches = context.statistics().dispatches;
    CHECK(context.statistics().dispatches <= dispatches);
  }
  CHECK(context.statistics().plans == 12);
}

TEST_CASE("a new length within a planned range needs no plan and no pipeline", "[sizes]") {
  const Graph graph = encoder_layer();
  Context context(graph, registry(), gpu(), {});
  const auto run = [&](std::int64_t length) {
    context.run(std::array{*between(0, 10, {1, length}, DataType::int64).tensor,
                           *between(0, 2, {1, length}, DataType::int64).tensor});
    return std::pair(context.statistics().plans, gpu().pipelines->counts().pipelines);
  };
  run(80);
  const auto planned = run(81);
  for (std::int64_t length = 65; length <= 128; ++length) CHECK(run(length) == planned);
}

TEST_CASE("the parts of a long row take each element once, also where some are empty", "[sizes][ops]") {
  Network n;
  n.add("ReduceSum", {n.add(random({1}, DataType::int32))});
  n.add("LogSoftmax", {n.add(random({1}))});
  const Graph graph = n.graph();
  Gpu device = gpu();
  device.capabilities.compute_units = GENERATE(3U, 132U);
  Context context(graph, registry(), device, {});
  // The last four share a plan, whose parts are made for the longest.
  for (const std::int64_t length : {100003, 40001, 32769, 45000, 49151}) {
    const std::array inputs{*between(1, 100, {length}, DataType::int32).tensor, *between(-9, 9, {length}).tensor};
    const std::vector<Tensor> got = context.run(inputs);
    const std::vector<Tensor> wanted = run_reference(graph, registry(), inputs);
    CHECK(got[0].values<std::int32_t>()[0] == wanted[0].values<std::int32_t>()[0]);
    check_close(got[1], wanted[1], 1e-5);
  }
  CHECK(context.statistics().plans == 2);
}

TEST_CASE("a session that plans for every run warns once, and names the node", "[sizes]") {
  const Graph graph = single_node("TopK", {}, {random({1}), list({2})}, 2).graph();
  std::vector<std::string> warnings;
  Context context(graph, registry(), gpu(),
                  {.warning = [&](std::string_view message) { warnings.emplace_back(message); }});
  for (std::int64_t length = 17; length < 40; ++length) context.run(std::array{*random({length}).tensor});
  REQUIRE(warnings.size() == 1);
  CHECK_THAT(warnings[0], Catch::Matchers::ContainsSubstring("(TopK)"));
  CHECK_THAT(context.describe_range(std::array{*random({20}).tensor}).at(0),
             Catch::Matchers::ContainsSubstring("[0] = 20, pinned by node"));
}

}  // namespace hekla::test
