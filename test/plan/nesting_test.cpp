#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <random>

#include "backend/execution/relocation.hpp"
#include "test/ops/layers.hpp"

namespace hekla::test {
namespace {

/// Each layer reads everything so far: as a list of all features, or as the last concatenation and the new one.
Network dense_block(bool chained, std::int64_t growth) {
  Network n;
  const auto layer = [&](const std::string& x, std::int64_t from, std::int64_t to) {
    return n.add("Conv", {x, n.add(weight(between(-0.1, 0.1, {to, from, 3, 3})))}, {{"pads", Shape{1, 1, 1, 1}}});
  };
  Names features{layer(channels_last(n, random({2, 4, 5, 8})), 8, 32)};
  std::string all = features[0];
  for (std::int64_t count = 0; count < 3; ++count) {
    features.push_back(layer(all, 32 + count * growth, growth));
    all = n.add("Concat", chained ? Names{all, features.back()} : features, {{"axis", 1}});
  }
  give_channels_last(n, layer(all, 32 + 3 * growth, 8));
  return n;
}

Shape positions_of(const Value& x) {
  Shape positions{x.offset};
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    for (const std::int64_t start : std::exchange(positions, {})) {
      for (std::int64_t step = 0; step < x.shape[axis]; ++step) positions.push_back(start + step * x.strides[axis]);
    }
  }
  return positions;
}

}  // namespace

TEST_CASE("concatenations of everything so far are views", "[plan]") {
  CHECK(checked_primitives(dense_block(false, 16)) == Names(5, "convolution"));
  CHECK(checked_primitives(dense_block(true, 16)) == Names(5, "convolution"));
}

TEST_CASE("a skip connection is kept inside its concatenation", "[plan]") {
  Network n;
  const std::string skip = n.add("Softmax", {n.add(random({6, 16}))});
  const std::string deep = n.add("MatMul", {skip, n.add(weight(random({16, 24})))});
  n.add("Softmax", {n.add("Concat", {deep, skip, skip}, {{"axis", 1}})});
  CHECK(std::ranges::count(checked_primitives(n), "raster") == 1);
}

TEST_CASE("the parts of a split are concatenated as one", "[plan]") {
  Network n;
  const std::string x = n.add(random({3, 6}));
  const std::string parts = n.add("Split", {x}, {{"axis", 1}, {"num_outputs", 3}}, 3);
  n.add("Concat", {parts + ".1", parts + ".2", parts}, {{"axis", 1}});
  CHECK(checked_primitives(n) == Names(2, "raster"));
}

TEST_CASE("a moved view shows the same elements", "[plan]") {
  std::mt19937 dice(1);  // NOLINT(bugprone-random-generator-seed)
  const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(dice() % end); };
  const Value place = slice(slice(dense_view(1, DataType::float32, {4, 5, 10}), 2, 3, 6), 1, 1, 2);
  const Shape places = positions_of(place);
  const std::vector<Shape> shapes{{48}, {4, 12}, {8, 6}, {4, 2, 2, 3}, {3, 16}, {2, 4, 6}, {16, 3}};
  int moved = 0;
  for (int round = 0; round < 2000; ++round) {
    Value x = dense_view(0, DataType::float32, shapes[below(std::ssize(shapes))]);
    for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
      const std::int64_t first = below(x.shape[axis]);
      const std::int64_t step = 1 + below(2);
      if (below(2) == 0) x = slice(x, axis, first, 1 + below(divide_up(x.shape[axis] - first, step)), step);
      if (below(4) == 0) x = reversed(x, axis);
    }
    x = move_axis(x, below(x.rank()), 0);
    const std::optional<Value> y = Relocation(place).moved(x);
    if (!y) continue;
    ++moved;
    Shape wanted = positions_of(x);
    for (std::int64_t& position : wanted) position = places[position];
    REQUIRE(positions_of(*y) == wanted);
  }
  CHECK(moved > 500);
}

}  // namespace hekla::test
