#include <catch2/catch_test_macros.hpp>

#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("reduce agrees with its reference", "[ops]") {
  check("ReduceSum", {}, {random({5, 131}), list({1})});
  check("ReduceSum", {{"keepdims", 0}}, {random({3, 5, 7}, DataType::int64), list({0, 2})});
  check("ReduceMean", {}, {random({37, 9}), list({0})});
  check("ReduceMean", {}, {random({3, 4099}), list({0})});
  check("ReduceMean", {}, {between(100, 200, {2, 70001}), list({1})});
  check("ReduceMax", {}, {between(-9, -1, {1301, 3}), list({0})});
  check("ReduceMin", {}, {random({7, 12}, DataType::uint8), list({-1})});
  check("ReduceProd", {}, {between(0.5, 1.5, {3, 5}), list({1})});
  check("ReduceSum", {}, {random({2, 0}), list({1})});
  check("ReduceL2", {}, {between(300, 400, {3, 8}), list({1})});
  check("GlobalAveragePool", {}, {between(2, 4, {1, 2, 256, 256})});
  check("ArgMax", {{"axis", 1}}, {random({3, 45, 2})});
  expect("ReduceSum", {}, {values({2, 2}, {1, 2, 3, 4}), list({0})}, values({1, 2}, {4, 6}));
  expect("ArgMin", {{"select_last_index", 1}}, {values({4}, {1, 0, 0, 2})}, values({1}, {2}, DataType::int64));
}

}  // namespace hekla::test
