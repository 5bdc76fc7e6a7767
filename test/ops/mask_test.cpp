#include <catch2/catch_test_macros.hpp>

#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("masks at the edges of their operands' ranges", "[ops]") {
  expect("OneHot", {}, {values({3}, {-3, -2, 2}, DataType::int64), list({2}), values({2}, {5, 7})},
         values({3, 2}, {5, 5, 7, 5, 5, 5}));
  expect("Trilu", {}, {values({2, 2}, {1, 2, 3, 4}), values({}, {0x1p32}, DataType::int64)},
         values({2, 2}, {0, 0, 0, 0}));
  expect(single_node("Hardmax", {}, {values({1, 2, 2}, {1, 4, 4, 2})}, 1, 11), values({1, 2, 2}, {0, 1, 0, 0}));
}

}  // namespace hekla::test
