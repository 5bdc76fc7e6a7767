#include <algorithm>
#include <catch2/catch_test_macros.hpp>

#include "test/ops/layers.hpp"

namespace hekla::test {
namespace {

std::string last_axis_part(Network& n, const std::string& x, std::int64_t first, std::int64_t end,
                           std::int64_t step = 1) {
  return n.add("Slice", {x, n.add(list({first})), n.add(list({end})), n.add(list({-1})), n.add(list({step}))});
}

std::string linear_layer(Network& n, const std::string& x, std::int64_t from, std::int64_t to) {
  return n.add("Add",
               {n.add("MatMul", {x, n.add(weight(between(-0.3, 0.3, {from, to})))}), n.add(weight(random({to})))});
}

Network rotary_embedding(bool interleaved) {
  Network n;
  const std::string x = n.add("Transpose", {n.add(random({2, 5, 3, 16}))}, {{"perm", Shape{0, 2, 1, 3}}});
  const auto member = [&](std::int64_t index) {
    return interleaved ? n.add("Unsqueeze", {last_axis_part(n, x, index, 16, 2), n.add(list({-1}))})
                       : last_axis_part(n, x, 8 * index, 8 * index + 8);
  };
  const std::string turned =
      reshaped(n, n.add("Concat", {n.add("Neg", {member(1)}), member(0)}, {{"axis", -1}}), {2, 3, 5, 16});
  const std::string y =
      n.add("Add", {n.add("Mul", {x, n.add(random({5, 16}))}), n.add("Mul", {turned, n.add(random({5, 16}))})});
  n.add("Transpose", {y}, {{"perm", Shape{0, 2, 1, 3}}});
  return n;
}

}  // namespace

TEST_CASE("a written-out rotary embedding is one dispatch", "[passes]") {
  CHECK(checked_primitives(rotary_embedding(false)) == Names{"elementwise"});
  CHECK(checked_primitives(rotary_embedding(true)) == Names{"elementwise"});
}

TEST_CASE("attention with decomposed relative positions stores no scores", "[passes]") {
  Network n;
  const std::string queries = n.add(between(-1, 1, {2, 4 * 6, 8}));
  const auto relative = [&](const char* equation, std::int64_t side, std::int64_t axis) {
    const std::string bias =
        n.add("Einsum", {reshaped(n, queries, {2, 4, 6, 8}), n.add(weight(between(-1, 1, {side, side, 8})))},
              {{"equation", equation}});
    return n.add("Unsqueeze", {bias, n.add(list({axis}))});
  };
  const std::string bias = n.add("Add", {relative("bhwc,hkc->bhwk", 4, 4), relative("bhwc,wkc->bhwk", 6, 3)});
  const std::string scores =
      n.add("Add", {n.add("MatMul", {queries, n.add(random({2, 8, 24}))}), reshaped(n, bias, {2, 24, 24})});
  n.add("MatMul", {n.add("Softmax", {scores}), n.add(random({2, 24, 8}))});
  CHECK(checked_primitives(n) == Names{"matmul", "matmul", "attention"});
}

TEST_CASE("attention is fused under a gathered and transposed bias", "[passes]") {
  Network n;
  const std::string x = n.add(between(-1, 1, {1, 2, 6, 8}));
  const std::string scores = n.add("MatMul", {x, n.add(random({1, 2, 8, 6}))});
  const std::string by_distance = n.add("MatMul", {x, n.add(weight(random({8, 12})))});
  const std::string bias =
      n.add("GatherElements", {by_distance, n.add(between(0, 12, {1, 2, 6, 6}, DataType::int64))}, {{"axis", 3}});
  const std::string biased = n.add("Add", {scores, n.add("Transpose", {bias}, {{"perm", Shape{0, 1, 3, 2}}})});
  n.add("MatMul", {n.add("Softmax", {biased}), n.add(random({1, 2, 6, 8}))});
  CHECK(checked_primitives(n) == Names{"matmul", "gather", "attention"});
}

TEST_CASE("a reduction computes its own terms", "[passes]") {
  CHECK(checked_primitives(single_node("ReduceL2", {}, {between(300, 400, {5, 24}), list({1})})) == Names{"reduce"});
  CHECK(checked_primitives(single_node("ArgMax", {{"axis", 1}}, {random({2, 21, 12})})) == Names(2, "reduce"));
  Network masked;
  const std::string mask = masked.add(between(0, 1, {2, 9, 1}));
  masked.add("ReduceSum", {masked.add("Mul", {mask, masked.add(random({2, 9, 16}))}), masked.add(list({1}))});
  CHECK(checked_primitives(masked) == Names{"reduce"});
}

TEST_CASE("a channel shuffle keeps channels last", "[passes]") {
  Network n;
  const std::string groups = reshaped(n, channels_last(n, random({2, 3, 5, 12})), {2, 3, 4, 3, 5});
  give_channels_last(n, reshaped(n, n.add("Transpose", {groups}, {{"perm", Shape{0, 2, 1, 3, 4}}}), {2, 12, 3, 5}));
  CHECK(checked_primitives(n) == Names{"raster"});
}

TEST_CASE("a residual after windows are put back is their matmul's epilogue", "[passes]") {
  Network n;
  const std::string windows = reshaped(n, linear_layer(n, n.add(random({6, 4, 8})), 8, 16), {2, 3, 2, 2, 16});
  const std::string image = reshaped(n, n.add("Transpose", {windows}, {{"perm", Shape{0, 2, 1, 3, 4}}}), {4, 6, 16});
  n.add("Add", {image, n.add(random({4, 6, 16}))});
  CHECK(checked_primitives(n) == Names{"matmul"});
}

TEST_CASE("a large matmul whose halves gate each other stores only one", "[passes]") {
  Network n;
  const std::string both = linear_layer(n, n.add(random({1024, 8})), 8, 512);
  n.add("Mul", {last_axis_part(n, both, 0, 256), n.add("Gelu", {last_axis_part(n, both, 256, 512)})});
  CHECK(checked_primitives(n) == Names{"matmul", "matmul"});
}

}  // namespace hekla::test
