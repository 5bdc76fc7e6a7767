#include <catch2/catch_test_macros.hpp>

#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("gather agrees with its reference", "[ops][quick]") {
  check("Gather", {}, {weight(random({1001, 24})), between(-1001, 1001, {2, 7}, DataType::int64)});
  check("Gather", {{"axis", 1}}, {random({3, 5, 7}), between(-5, 5, {9}, DataType::int32)});
  check("Gather", {{"axis", -1}}, {random({3, 5}, DataType::int8), between(0, 5, {}, DataType::int64)});
  check("GatherElements", {{"axis", 1}}, {random({4, 5, 3}), between(-5, 5, {3, 7, 2}, DataType::int64)});
  expect("Gather", {}, {values({3}, {10, 20, 30}), values({2}, {-1, 0}, DataType::int64)}, values({2}, {30, 10}));
}

TEST_CASE("an index out of range fails the run and names the node", "[ops]") {
  for (const double index : {3.0, -4.0, 4294967296.0}) {
    CHECK(refusal(single_node("Gather", {}, {random({3, 2}), values({2}, {0, index}, DataType::int64)})) ==
          "node \"made0\" (Gather): an index is out of range for an axis of size 3");
  }
}

}  // namespace hekla::test
