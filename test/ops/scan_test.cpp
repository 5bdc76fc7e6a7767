#include <catch2/catch_test_macros.hpp>
#include <numeric>

#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("scan agrees with its reference", "[ops][quick]") {
  check("CumSum", {{"reverse", 1}}, {random({2, 257, 3}), number(1, DataType::int64)});
  check(single_node("CumProd", {}, {between(0.9, 1.1, {3, 9}), number(-1, DataType::int32)}, 1, 26));
}

TEST_CASE("a scan carries its totals across stretches", "[ops]") {
  const Input axis = number(0, DataType::int64);
  const std::vector<double> ones(20000, 1);
  std::vector<double> counts(ones.size());
  std::iota(counts.begin(), counts.end(), 0);
  expect("CumSum", {{"exclusive", 1}}, {values({20000}, ones, DataType::int32), axis},
         values({20000}, counts, DataType::int32));
  expect("CumSum", {{"exclusive", 1}}, {values({1}, {7}), axis}, values({1}, {0}));
}

}  // namespace hekla::test
