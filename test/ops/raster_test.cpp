#include <catch2/catch_test_macros.hpp>

#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("raster agrees with its reference", "[ops][quick]") {
  check("Transpose", {{"perm", Shape{2, 0, 3, 1}}}, {random({3, 5, 2, 7})});
  check("Transpose", {}, {random({2, 3, 1, 2, 2, 3, 2, 2}, DataType::int8)});
  check("Slice", {}, {random({9, 11}, DataType::int64), list({7, 1}), list({-100, 10}), list({0, 1}), list({-2, 3})});
  check("Concat", {{"axis", 1}}, {random({3, 1, 5}), random({3, 0, 5}), weight(random({3, 2, 5})), random({3, 4, 5})});
  check("Concat", {{"axis", -1}}, {random({5, 3}, DataType::boolean), random({5, 2}, DataType::boolean)});
  check("Tile", {}, {random({2, 3}), list({3, 2})});
  check("DepthToSpace", {{"blocksize", 2}}, {random({1, 12, 3, 5})});
  expect("Slice", {}, {values({5}, {0, 1, 2, 3, 4}), list({4}), list({0}), list({0}), list({-3})}, values({2}, {4, 1}));
}

TEST_CASE("blit agrees with its reference", "[ops][quick]") {
  check("Concat", {{"axis", 0}}, {random({3, 16}), random({2, 16})});
  check("Split", {{"num_outputs", 2}}, {random({35}, DataType::float16)}, 2);
  check("Identity", {}, {random({7})});
}

TEST_CASE("fill agrees with its reference", "[ops][quick]") {
  check("Expand", {}, {random({}, DataType::uint8), list({7, 9})});
  check("Expand", {}, {random({3, 1}), list({2, 3, 16})});
  check("Pad", {}, {random({3, 5}), list({1, 2, -1, 3}), random({})});
  expect("Pad", {}, {values({2}, {1, 2}), list({1, 2}), number(7)}, values({5}, {7, 1, 2, 7, 7}));
  expect("Pad", {{"mode", "reflect"}}, {values({3}, {1, 2, 3}), list({3, 1})}, values({7}, {2, 3, 2, 1, 2, 3, 2}));
}

}  // namespace hekla::test
