#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <limits>
#include <numbers>
#include <set>

#include "test/ops/layers.hpp"

namespace hekla::test {
namespace {

/// How exporters write attention.
enum class Style : std::uint8_t {
  eager,    ///< The scores are divided.
  guarded,  ///< Queries and keys are both scaled, and NaN weights become zero.
  merged,   ///< Heads are part of the batch.
};

struct Encoder {
  std::int64_t batch = 1;
  std::int64_t length = 1;
  std::int64_t heads = 2;
  std::int64_t width = 16;
  Style style = Style::eager;
  std::function<Input(const Shape&)> weights = [](const Shape& shape) { return between(-0.3, 0.3, shape); };
  Network n;

  std::string learnt(const Shape& shape) { return n.add(weight(weights(shape))); }
  std::string with(const char* op, const std::string& x, double value) { return n.add(op, {x, n.add(number(value))}); }
  std::string reshaped(const std::string& x, const Shape& shape) { return n.add("Reshape", {x, n.add(list(shape))}); }
  std::string turned(const std::string& x, const Shape& order) { return n.add("Transpose", {x}, {{"perm", order}}); }

  std::string linear(const std::string& x, std::int64_t from, std::int64_t to) {
    return n.add("Add", {learnt({to}), n.add("MatMul", {x, learnt({from, to})})});
  }

  std::string norm(const std::string& x) {
    const auto mean = [&](const std::string& of) { return n.add("ReduceMean", {of, n.add(list({-1}))}); };
    const std::string centred = n.add("Sub", {x, mean(x)});
    const std::string root = n.add("Sqrt", {with("Add", mean(with("Pow", centred, 2)), 1e-5)});
    return n.add("Add", {n.add("Mul", {n.add("Div", {centred, root}), learnt({width})}), learnt({width})});
  }

  std::string attention(const std::string& x, const std::string& mask) {
    const auto by_head = [&] {
      const std::string y = turned(reshaped(linear(x, width, width), {batch, length, heads, -1}), {0, 2, 1, 3});
      return style == Style::merged ? reshaped(y, {batch * heads, length, -1}) : y;
    };
    std::string queries = by_head();
    std::string keys = turned(by_head(), style == Style::merged ? Shape{0, 2, 1} : Shape{0, 1, 3, 2});
    if (style != Style::eager) queries = with("Mul", queries, 0.6);
    if (style == Style::guarded) keys = with("Mul", keys, 0.6);
    std::string scores = reshaped(n.add("MatMul", {queries, keys}), {batch, heads, length, length});
    if (style == Style::eager) scores = with("Div", scores, 3);
    std::string shares = n.add("Softmax", {n.add("Add", {scores, mask})});
    if (style == Style::guarded) shares = n.add("Where", {n.add("IsNaN", {shares}), n.add(number(0)), shares});
    if (style == Style::merged) shares = reshaped(shares, {batch * heads, length, length});
    const std::string mixed = reshaped(n.add("MatMul", {shares, by_head()}), {batch, heads, length, -1});
    return reshaped(turned(mixed, {0, 2, 1, 3}), {batch, length, width});
  }

  std::string layer(std::string x, const std::string& mask) {
    x = norm(n.add("Add", {linear(attention(x, mask), width, width), x}));
    const std::string inner = linear(x, width, 4 * width);
    const std::string curve = with("Add", n.add("Erf", {with("Div", inner, std::numbers::sqrt2)}), 1);
    const std::string activated = with("Mul", n.add("Mul", {inner, curve}), 0.5);
    return norm(n.add("Add", {linear(activated, 4 * width, width), x}));
  }

  Network build(int layers) && {
    const auto integers = [&](double limit) { return n.add(between(0, limit, {batch, length}, DataType::int64)); };
    const std::string positions =
        n.add("Range", {n.add(number(0, DataType::int64)), n.add(number(static_cast<double>(length), DataType::int64)),
                        n.add(number(1, DataType::int64))});
    std::string x = n.add("Add", {n.add("Gather", {learnt({50, width}), integers(50)}),
                                  n.add("Gather", {learnt({2, width}), integers(2)})});
    x = norm(n.add("Add", {x, n.add("Gather", {learnt({512, width}), positions})}));
    const std::string seen = n.add("Cast", {reshaped(integers(2), {batch, 1, 1, length})}, {{"to", 1}});
    const std::string mask = with("Mul", n.add("Sub", {n.add(number(1)), seen}), -3e38);
    for (int count = 0; count < layers; ++count) x = layer(x, mask);
    return std::move(n);
  }
};

std::ptrdiff_t attentions_in(const Network& network) {
  const auto is_attention = [](const Dispatch& dispatch) { return dispatch.label.starts_with("attention"); };
  return std::ranges::count_if(plan_of(network).encoding.dispatches, is_attention);
}

/// The weights are the softmax of a mask, with the given values, which are each one number.
Network weighed(const std::vector<double>& mask, bool guarded) {
  Network n;
  const std::string scores = n.add("MatMul", {n.add(values({2, 1}, {0, 0})), n.add(values({1, 2}, {1, 1}))});
  std::string shares = n.add("Softmax", {n.add("Add", {scores, n.add(values({2, 2}, mask))})});
  if (guarded) shares = n.add("Where", {n.add("IsNaN", {shares}), n.add(number(0)), shares});
  n.add("MatMul", {shares, n.add(values({2, 1}, {2, 6}))});
  return n;
}

}  // namespace

TEST_CASE("a written-out encoder is right in each style", "[passes]") {
  check(Encoder{.batch = 2, .length = 5, .style = Style::merged}.build(1));
  check(Encoder{.batch = 2, .length = 5, .style = Style::guarded}.build(1));
}

TEST_CASE("a written-out encoder takes seven dispatches a layer", "[passes]") {
  for (const Style style : {Style::eager, Style::guarded, Style::merged}) {
    for (const auto [batch, length, heads, width] : std::to_array<std::array<std::int64_t, 4>>(
             {{1, 1, 2, 16}, {1, 128, 12, 384}, {3, 37, 3, 30}, {32, 1, 4, 512}, {2, 512, 16, 1024}})) {
      CAPTURE(style, batch, length, width);
      const Network network = Encoder{batch, length, heads, width, style, zeros}.build(2);
      CHECK(plan_of(network, large_gpu()).encoding.dispatches.size() == 2 * 7 + 4);
    }
  }
}

TEST_CASE("an encoder's layers keep their activations in halves", "[passes]") {
  for (const Style style : {Style::eager, Style::guarded, Style::merged}) {
    const auto floats_written = [&](int layers) {
      const Plan plan = plan_of(Encoder{2, 128, 12, 384, style, zeros}.build(layers), large_gpu());
      std::size_t count = 0;
      for (const Dispatch& dispatch : plan.encoding.dispatches) {
        for (const Binding& binding : dispatch.bindings) {
          const DeviceTensor& tensor = plan.encoding.tensors[binding.tensor];
          if (!binding.written || !is_float(tensor.storage)) continue;
          CHECK(tensor.half);
          if (tensor.storage == DataType::float32) ++count;
        }
      }
      return count;
    };
    CHECK(floats_written(3) == floats_written(1));
  }
}

TEST_CASE("an encoder's lengths share their weights", "[passes]") {
  const auto weight_bytes = [](std::int64_t length) {
    const Plan plan = plan_of(Encoder{1, length, 12, 768, Style::eager, zeros}.build(2), large_gpu());
    std::uint64_t bytes = 0;
    for (const TensorId tensor : plan.weights) bytes += plan.encoding.tensors[tensor].bytes();
    return bytes;
  };
  const std::uint64_t usual = weight_bytes(128);
  for (std::int64_t length = 1; length <= 512; length += 1 + length / 8) CHECK(weight_bytes(length) == usual);
}

TEST_CASE("attention takes any sizes, and hides masked keys", "[passes]") {
  const auto attend = [](const Shape& queries, const Shape& keys, const Shape& value_shape) {
    return single_node("Attention", {{"is_causal", 1}}, {random(queries), random(keys), random(value_shape)});
  };
  for (const Network& network :
       {attend({2, 4, 70, 12}, {2, 2, 150, 12}, {2, 2, 150, 5}), attend({1, 3, 1, 32}, {1, 3, 9, 32}, {1, 3, 9, 40})}) {
    check(network);
    CHECK(attentions_in(network) == 1);
  }
  const double nan = std::numeric_limits<double>::quiet_NaN();
  expect(weighed({-infinity, 0, -3e38, -3e38}, false), values({2, 1}, {6, 4}));
  expect(weighed({-infinity, -infinity, 0, -infinity}, false), values({2, 1}, {nan, 2}));
  expect(weighed({-infinity, -infinity, nan, 0}, true), values({2, 1}, {0, 0}));
  CHECK(attentions_in(weighed({0, 0, 0, 0}, true)) == 1);
}

TEST_CASE("look-alikes of attention stay apart", "[passes]") {
  const auto attend = [](const char* op, std::int64_t axis, const char* after, bool exposed) {
    Network n;
    const std::string scores = n.add("MatMul", {n.add(random({2, 6, 4})), n.add(random({2, 4, 6}))});
    const std::string shares = n.add(after, {n.add(op, {scores}, {{"axis", axis}})});
    n.add("MatMul", {shares, n.add(random({2, 6, 4}))});
    if (exposed) n.expose(shares);
    return attentions_in(n);
  };
  CHECK(attend("Softmax", 2, "Identity", false) == 1);
  CHECK(attend("Softmax", 1, "Identity", false) == 0);
  CHECK(attend("LogSoftmax", 2, "Identity", false) == 0);
  CHECK(attend("Softmax", 2, "Sqrt", false) == 0);
  CHECK(attend("Softmax", 2, "Identity", true) == 0);
}

}  // namespace hekla::test
