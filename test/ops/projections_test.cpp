#include <algorithm>
#include <catch2/catch_test_macros.hpp>

#include "test/ops/layers.hpp"

namespace hekla::test {
namespace {

/// Grouped-query attention on three projections, whose weights `weights` makes for a width.
Network projected_attention(std::int64_t tokens, const std::function<std::string(Network&, std::int64_t)>& weights,
                            bool biased) {
  Network n;
  const std::string x = n.add(between(-1, 1, {2, tokens, 64}));
  const auto projection = [&](std::int64_t width) {
    const std::string y = n.add("MatMul", {x, weights(n, width)});
    return biased ? n.add("Add", {y, n.add(weight(random({width})))}) : y;
  };
  n.add("Attention", {projection(64), projection(16), projection(16)}, {{"q_num_heads", 8}, {"kv_num_heads", 2}});
  return n;
}

std::string plain_weights(Network& n, std::int64_t width) { return n.add(weight(between(-0.2, 0.2, {64, width}))); }

std::string int4_weights(Network& n, std::int64_t width) {
  return n.add(
      "DequantizeLinear",
      {n.add(weight(between(-8, 8, {64, width}, DataType::int4))), n.add(weight(between(0.02, 0.04, {2, width})))},
      {{"axis", 0}, {"block_size", 32}});
}

}  // namespace

TEST_CASE("projections of unequal widths are one matmul", "[passes]") {
  CHECK(std::ranges::count(checked_primitives(projected_attention(5, plain_weights, true)), "matmul") == 1);
  CHECK(std::ranges::count(checked_primitives(projected_attention(1, int4_weights, false)), "matmul") == 1);
}

TEST_CASE("a projection that is read across its rows stays apart", "[passes]") {
  Network n;
  const std::string x = n.add(random({3, 64}));
  n.add("Softmax", {reshaped(n, n.add("MatMul", {x, plain_weights(n, 16)}), {2, 24})});
  n.add("Softmax", {n.add("MatMul", {x, plain_weights(n, 8)})});
  CHECK(std::ranges::count(checked_primitives(n), "matmul") == 2);
}

}  // namespace hekla::test
