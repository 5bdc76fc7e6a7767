// What no operator of ONNX's own domain asks of attention, and what the pass recovers from masks.

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <limits>

#include "backend/execution/host_tensor.hpp"
#include "ops/attention/attention.hpp"
#include "ops/builtin.hpp"
#include "runtime/reference.hpp"
#include "test/harness.hpp"

namespace hekla::test {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr double minus_infinity = -std::numeric_limits<double>::infinity();
constexpr double lowest_float = std::numeric_limits<float>::lowest();

/// Has one operator, whose inputs are those of `AttentionOperands`.
Registry registry_with(const AttentionOptions& options, bool written_out) {
  Registry all = builtin_registry();
  const auto rule = [=](Lowering& lowering, const Call& call) {
    Builder b(lowering);
    const AttentionOperands operands{call.input(0),          call.input(1),          call.input(2),
                                     call.optional_input(3), call.optional_input(4), call.optional_input(5)};
    return Values{written_out ? written_out_attention(b, operands, options).result : attention(b, operands, options)};
  };
  all.add("test", "Attention", {.first_version = 1, .last_version = 1, .rule = rule});
  return all;
}

/// The reference must agree with the written-out steps, and the kernels of both tiers with the reference.
Tensor attend(const AttentionOptions& options, const std::vector<Input>& inputs) {
  const Network network = single_node("test.Attention", {}, inputs);
  const Graph graph = network.graph();
  const Registry fused = registry_with(options, false);
  Tensor wanted = run_reference(graph, fused, network.inputs())[0];
  check_close(run_reference(graph, registry_with(options, true), network.inputs())[0], wanted, 2e-5);
  for (const Precision precision : {Precision::fp32, Precision::fp16}) {
    Context context(graph, fused, gpu(), {.precision = precision});
    check_close(context.run(network.inputs())[0], wanted, precision == Precision::fp16 ? 5e-3 : 2e-5);
    CHECK_THAT(context.plans()[0]->encoding.dispatches.back().label, ContainsSubstring("attention"));
  }
  return wanted;
}

/// Checks both precisions on a device with cores to spare, and gives the labels of the dispatches of each.
std::vector<std::vector<std::string>> attend_on_many_cores(const AttentionOptions& options,
                                                           const std::vector<Input>& inputs) {
  const Network network = single_node("test.Attention", {}, inputs);
  const Graph graph = network.graph();
  const Registry fused = registry_with(options, false);
  const Tensor wanted = run_reference(graph, fused, network.inputs())[0];
  Gpu device = gpu();
  device.capabilities.compute_units = 64;
  device.capabilities.registers = {};
  std::vector<std::vector<std::string>> all;
  for (const Precision precision : {Precision::fp32, Precision::fp16}) {
    Context context(graph, fused, device, {.precision = precision});
    check_close(context.run(network.inputs())[0], wanted, precision == Precision::fp16 ? 5e-3 : 2e-5);
    std::vector<std::string>& labels = all.emplace_back();
    for (const Dispatch& dispatch : context.plans()[0]->encoding.dispatches) labels.push_back(dispatch.label);
  }
  return all;
}

Input lengths_of(const std::vector<double>& lengths) { return values({std::ssize(lengths)}, lengths, DataType::int32); }

/// Attention as a decoder's exporter writes it: two heads for each key-value head, which is repeated.
struct WrittenOut : Network {
  static constexpr std::int64_t queries = 90;
  static constexpr std::int64_t keys = 150;

  std::string integer(double value) { return add(number(value, DataType::int64)); }
  std::string positions(std::int64_t first, std::int64_t end) {
    return add("Range", {integer(static_cast<double>(first)), integer(static_cast<double>(end)), integer(1)});
  }
  std::string query_positions() { return add("Unsqueeze", {positions(keys - queries, keys), add(list({1}))}); }
  std::string causal() { return add("LessOrEqual", {positions(0, keys), query_positions()}); }
  std::string recent(double window) {
    return add("Greater", {positions(0, keys), add("Sub", {query_positions(), integer(window)})});
  }
  /// The second sequence is padded on the left, so far that its first queries see nothing.
  std::string unpadded() {
    std::vector<double> seen(2 * keys, 1);
    std::fill_n(seen.begin() + keys, 100, 0);
    return add("Cast", {add(values({2, 1, 1, keys}, seen, DataType::int64))}, {{"to", 9}});
  }
  std::string additive(const std::string& seen, double hidden) {
    return add("Where", {seen, add(number(0)), add(number(hidden))});
  }

  std::string repeated() {
    const std::string copies = add("Expand", {add(random({2, 1, 1, keys, 8})), add(list({2, 1, 2, keys, 8}))});
    return add("Reshape", {copies, add(list({2, 2, keys, 8}))});
  }

  /// Returns the label of attention's dispatch.
  std::string finish(const std::string& mask) {
    const std::string turned = add("Transpose", {repeated()}, {{"perm", Shape{0, 1, 3, 2}}});
    const std::string scores = add("MatMul", {add(random({2, 2, queries, 8})), turned});
    add("MatMul", {add("Softmax", {add("Add", {scores, mask})}), repeated()});
    const Graph whole = graph();
    const Tensor wanted = run_reference(whole, registry(), inputs())[0];
    for (const Precision precision : {Precision::fp32, Precision::fp16}) {
      const Tensor got = Context(whole, registry(), gpu(), {.precision = precision}).run(inputs())[0];
      check_close(got, wanted, precision == Precision::fp16 ? 5e-3 : 2e-5);
    }
    const std::string label = plan_of(*this).encoding.dispatches.back().label;
    return label.substr(0, label.find(" ("));
  }
};

}  // namespace

TEST_CASE("windows, lengths and sinks mean what they say", "[ops][quick]") {
  // Equal scores make each output the mean of the values in sight, and a sink of 0 counts as one more value of 0.
  const Input queries = values({1, 1, 2, 1}, {0, 0});
  const Input keys = values({1, 1, 5, 1}, {2, 4, 9, 1, std::numeric_limits<double>::quiet_NaN()});
  const Tensor y = attend({.offset = std::nullopt, .causal = true, .window = 2},
                          {queries, keys, keys, lengths_of({4}), values({1}, {0})});
  check_close(y, *values({1, 1, 2, 1}, {13.0 / 3, 10.0 / 3}).tensor, 1e-6);
}

TEST_CASE("attention skips hidden blocks, and takes a group's heads together", "[ops]") {
  // A prompt that continues a cache, and one with rows before the first key.
  for (const std::int64_t offset : {75, -40}) {
    attend({.scale = 0.3, .offset = offset, .causal = true, .window = 37},
           {random({1, 6, 70, 8}), random({1, 2, 150, 8}), random({1, 2, 150, 5})});
  }
  // Decoding steps over a cache that is full, partly filled and empty.
  attend({.scale = 0.3, .soft_cap = 2, .offset = std::nullopt, .causal = true},
         {random({3, 8, 1, 16}), random({3, 2, 150, 16}), random({3, 2, 150, 16}), lengths_of({150, 33, 0}),
          random({8}), random({8, 1, 150})});
  attend({.scale = 0.3}, {random({2, 2, 70, 8}),
                          random({2, 1, 90, 8}),
                          random({2, 1, 90, 8}),
                          lengths_of({1, 77}),
                          {},
                          random({70, 90}, DataType::boolean)});
}

TEST_CASE("the keys of few queries are split among workgroups", "[ops]") {
  // One sequence ends within the first split, and one has no key at all.
  const std::vector<Input> inputs{random({3, 2, 1, 8}), random({3, 1, 4400, 8}), random({3, 1, 4400, 5}),
                                  lengths_of({4400, 3, 0}), random({2})};
  const AttentionOptions options{.scale = 0.9, .offset = std::nullopt, .causal = true, .window = 3900};
  for (const auto& labels : attend_on_many_cores(options, inputs))
    CHECK_THAT(labels.back(), ContainsSubstring("joining splits"));
}

TEST_CASE("one query takes the kernel for decoding, with any group and with heads of whole runs", "[ops]") {
  if (gpu().capabilities.subgroup_size == 0) SKIP("the device has no shuffles");
  // Four lanes have too few registers for four rows of this head.
  const std::string grouped = gpu().capabilities.subgroup_size > 4 ? "decoding 4x" : "decoding 2x";
  const auto [group, keys, size, value_size, variant] = GENERATE_COPY(
      table<int, int, int, int, std::string>({{5, 70, 80, 24, "decoding 1x"}, {3, 1300, 24, 72, grouped}}));
  // What lies past a sequence's keys must not be read.
  const auto cache = [&, length = keys](std::int64_t features) {
    Reals elements = reals_of(random({3, 1, length, features}).tensor.value());
    elements.segment((length + 3) * features, (2 * length - 3) * features) = std::numeric_limits<double>::quiet_NaN();
    return Input{make_tensor(DataType::float32, {3, 1, length, features}, elements)};
  };
  const std::vector<Input> inputs{random({3, group, 1, size}), cache(size), cache(value_size),
                                  lengths_of({static_cast<double>(keys), 3, 0}), random({group})};
  const AttentionOptions options{.scale = 0.3, .offset = std::nullopt, .causal = true, .window = 1100};
  for (const auto& labels : attend_on_many_cores(options, inputs)) {
    CHECK_THAT(labels.at(0), ContainsSubstring(variant));
    CHECK(labels.size() == (keys > 512 ? 2 : 1));
  }
}

TEST_CASE("a mask that hides nothing is dropped", "[passes]") {
  WrittenOut n;
  const Shape scores{WrittenOut::queries, WrittenOut::keys};
  const Input nothing = values(scores, std::vector<double>(element_count(scores)));
  CHECK(n.finish(n.add(weight(nothing))) == "attention 4x90x150 of 8 and 8, groups of 2");
}

TEST_CASE("a mask that is only causality and a window is recovered and dropped", "[passes]") {
  WrittenOut n;
  const std::string label = n.finish(n.additive(n.add("And", {n.causal(), n.recent(20)}), lowest_float));
  CHECK(label == "attention 4x90x150 of 8 and 8, groups of 2, causal, window 20 from 60");

  WrittenOut stored;
  std::vector<double> triangle(200 * 200);
  for (std::size_t index = 0; index < triangle.size(); ++index) triangle[index] = index % 200 > index / 200 ? -1e9 : 0;
  const std::string rows = stored.add("Slice", {stored.add(weight(values({200, 200}, triangle))),
                                                stored.add(list({60, 0})), stored.add(list({150, 150}))});
  CHECK(stored.finish(rows) == "attention 4x90x150 of 8 and 8, groups of 2, causal from 60");
}

TEST_CASE("a mask with padding keeps what it gives a query that sees nothing", "[passes]") {
  // The mean of all values under a finite mask, and NaN under an infinite one.
  for (const double hidden : {lowest_float, minus_infinity}) {
    WrittenOut n;
    CHECK_THAT(n.finish(n.additive(n.add("And", {n.causal(), n.unpadded()}), hidden)),
               ContainsSubstring("causal from 60, bias"));
  }
}

TEST_CASE("one plan of attention serves many lengths", "[passes]") {
  const bool written_out = GENERATE(false, true);
  Network n;
  const std::string x = n.add(random({1}));
  const std::string past = n.add(random({1}));
  const std::string all = n.add("Concat", {past, x}, {{"axis", 2}});
  if (written_out) {
    const auto integer = [&](double value) { return n.add(number(value, DataType::int64)); };
    const auto length = [&](const std::string& y) { return n.add("Gather", {n.add("Shape", {y}), integer(2)}); };
    const std::string keys = n.add("Range", {integer(0), length(all), integer(1)});
    const std::string queries =
        n.add("Unsqueeze", {n.add("Range", {length(past), length(all), integer(1)}), n.add(list({1}))});
    const std::string seen = n.add(
        "And", {n.add("LessOrEqual", {keys, queries}), n.add("Greater", {keys, n.add("Sub", {queries, integer(70)})})});
    const std::string products = n.add("MatMul", {x, n.add("Transpose", {all}, {{"perm", Shape{0, 1, 3, 2}}})});
    n.add("MatMul", {n.add("Softmax", {n.add("Where", {seen, products, n.add(number(lowest_float))})}), all});
  } else {
    n.add("Attention", {x, x, x, "", past, past}, {{"is_causal", 1}});
  }
  Graph graph = n.graph();
  std::erase_if(graph.outputs, [&](const TensorInfo& output) { return output.name != graph.nodes.back().name; });
  Context context(graph, registry(), gpu(), {});
  for (std::int64_t step = 0; step < 12; ++step) {
    const std::array inputs{*random({1, 2, 66 + 2 * step, 8}).tensor, *random({1, 2, 127 - step, 8}).tensor};
    check_close(context.run(inputs)[0], run_reference(graph, registry(), inputs)[0], 2e-5);
  }
  CHECK(context.statistics().plans <= 2);
  const std::string label = context.plans()[0]->encoding.dispatches.back().label;
  CHECK_THAT(label, ContainsSubstring(written_out ? "causal, window 70" : "causal") && !ContainsSubstring("bias"));
}

TEST_CASE("look-alikes of causality hide nothing", "[passes]") {
  WrittenOut weak;
  CHECK_THAT(weak.finish(weak.additive(weak.causal(), -5)), !ContainsSubstring("causal"));
  // A prefix that all queries see.
  WrittenOut either;
  CHECK_THAT(either.finish(either.additive(either.add("Or", {either.causal(), either.unpadded()}), lowest_float)),
             !ContainsSubstring("causal"));
}

}  // namespace hekla::test
