#include <catch2/catch_test_macros.hpp>

#include "test/ops/layers.hpp"

namespace hekla::test {
namespace {

std::string root_mean_square(Network& n, const std::string& x, std::int64_t axis) {
  const std::string mean = n.add("ReduceMean", {n.add("Pow", {x, n.add(number(2))}), n.add(list({axis}))});
  return n.add("Sqrt", {n.add("Add", {mean, n.add(number(1e-5))})});
}

Network written_out_norm(const Input& input, std::int64_t mean_axis, std::int64_t variance_axis) {
  Network n;
  const std::string x = n.add(input);
  const std::string centred = n.add("Sub", {x, n.add("ReduceMean", {x, n.add(list({mean_axis}))})});
  n.add("Div", {centred, root_mean_square(n, centred, variance_axis)});
  return n;
}

}  // namespace

TEST_CASE("batch norm, a residual and an activation all go into the convolution", "[passes]") {
  Network n;
  const std::string x = channels_last(n, random({2, 5, 7, 8}));
  const auto channels = [&] { return n.add(weight(between(0.5, 2, {8}))); };
  const std::string y =
      n.add("Conv", {x, n.add(weight(random({8, 8, 3, 3}))), channels()}, {{"pads", Shape{1, 1, 1, 1}}});
  n.add("Relu", {n.add("Add", {n.add("BatchNormalization", {y, channels(), channels(), channels(), channels()}), x})});
  CHECK(checked_primitives(n) == Names{"convolution"});
  // The scaled weights and one shift: the scale is no operand any more.
  CHECK(plan_of(n).weights.size() == 2);
}

TEST_CASE("a written-out GELU becomes the epilogue of its matmul", "[passes]") {
  Network n;
  const std::string x = n.add("Add", {n.add(weight(random({24}))),
                                      n.add("MatMul", {n.add(random({2, 5, 16})), n.add(weight(random({16, 24})))})});
  const std::string curve = n.add("Add", {n.add("Erf", {n.add("Div", {x, n.add(number(1.5))})}), n.add(number(1))});
  n.add("Mul", {n.add("Mul", {x, curve}), n.add(number(0.5))});
  CHECK(checked_primitives(n) == Names{"matmul"});
}

TEST_CASE("written-out norms are recognized, and their look-alikes are not", "[passes]") {
  CHECK(checked_primitives(written_out_norm(between(-900, 900, {2, 5, 96}), -1, -1)) == Names{"normalize"});
  CHECK(checked_primitives(written_out_norm(between(-900, 900, {2, 6, 5}), 1, 1)) == Names{"normalize"});
  CHECK(checked_primitives(written_out_norm(random({6, 6}), 0, 1)) == Names{"reduce", "elementwise", "normalize"});

  Network rms;
  const std::string x = rms.add(between(-900, 900, {3, 20}));
  rms.add("Mul", {x, rms.add("Reciprocal", {root_mean_square(rms, x, 1)})});
  CHECK(checked_primitives(rms) == Names{"normalize"});

  Network crossed;
  const std::string square = crossed.add(random({6, 6}));
  crossed.add("Div", {square, crossed.add("Transpose", {root_mean_square(crossed, square, 1)})});
  CHECK(checked_primitives(crossed) == Names{"reduce", "elementwise"});
}

TEST_CASE("transposes and concatenations cost no dispatch", "[passes]") {
  Network n;
  const std::string heads = n.add("Transpose", {n.add(random({2, 5, 3, 8}))}, {{"perm", Shape{0, 2, 1, 3}}});
  const std::string mixed = n.add("MatMul", {n.add(random({2, 3, 5, 5})), heads});
  n.add("Reshape", {n.add("Transpose", {mixed}, {{"perm", Shape{0, 2, 1, 3}}}), n.add(list({2, 5, 24}))});
  CHECK(checked_primitives(n) == Names{"matmul"});

  Network joined;
  const std::string x = joined.add(random({3, 5}));
  joined.add("Concat", {joined.add("Softmax", {x}), joined.add("Neg", {x})}, {{"axis", 1}});
  CHECK(checked_primitives(joined) == Names{"elementwise", "softmax"});
  CHECK(plan_of(joined).levels.size() == 1);
}

TEST_CASE("a value with two readers is stored, not fused away", "[passes]") {
  Network n;
  const std::string matmul = n.add("MatMul", {n.add(random({9, 9})), n.add(weight(random({9, 9})))});
  n.add("Relu", {matmul});
  n.expose(matmul);
  CHECK(checked_primitives(n) == Names{"matmul", "elementwise"});
}

}  // namespace hekla::test
