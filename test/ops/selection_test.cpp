#include <catch2/catch_test_macros.hpp>

#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("selections take their length from the data", "[ops]") {
  expect("NonZero", {}, {values({2, 3}, {0, 5, 0, -1, 0, 2})}, values({2, 3}, {0, 1, 1, 1, 0, 2}, DataType::int64));
  expect("NonZero", {}, {values({3}, {0, 0, 0})}, values({1, 0}, {}, DataType::int64));
  expect("Compress", {{"axis", 1}}, {values({1, 4}, {1, 2, 3, 4}), values({3}, {1, 0, 1}, DataType::boolean)},
         values({1, 2}, {1, 3}));
}

}  // namespace hekla::test
