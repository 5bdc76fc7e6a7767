#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("sort agrees with its reference", "[ops][quick]") {
  check("TopK", {}, {random({2, 100000}), list({50})}, 2);
  check("TopK", {{"axis", 1}, {"largest", 0}}, {random({2, 77, 3}, DataType::int64), list({77})}, 2);
}

TEST_CASE("TopK takes NaN as greatest, and the first among equals", "[ops]") {
  const Input x = values({7}, {1, 3, NAN, -INFINITY, 3, NAN, 1});
  Network network;
  const std::string best = network.add("TopK", {network.add(x), network.add(list({5}))}, {}, 2);
  network.expose(best + ".1");
  expect(network, values({5}, {2, 5, 1, 4, 0}, DataType::int64));
  CHECK(refusal(single_node("TopK", {}, {x, list({8})}, 2)).ends_with("an axis of size 7 has no 8 elements"));
}

}  // namespace hekla::test
