#include <catch2/catch_test_macros.hpp>
#include <limits>

#include "ops/matmul/tiles.hpp"
#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("matmul agrees with its reference", "[ops]") {
  check("MatMul", {}, {random({1, 1}), random({1, 1})});
  check("MatMul", {}, {random({37, 53}), random({53, 19})});
  check("MatMul", {}, {random({2, 17, 72}), weight(random({72, 40}))});
  check("MatMul", {}, {random({3, 1, 5, 6}), random({2, 6, 7})});
  check("MatMul", {}, {random({515}), weight(random({515, 3}))});
  check("MatMul", {}, {random({3, 1, 1064}), random({3, 1064, 5})});
  check("MatMul", {}, {weight(random({9, 16})), random({2, 16, 1})});
  check("MatMul", {}, {random({4, 0}), random({0, 3})});
  check("MatMul", {}, {random({5, 24}, DataType::float16), random({24, 10}, DataType::float16)});
  check("MatMul", {}, {random({5, 9}, DataType::int32), random({9, 6}, DataType::int32)});
  check("MatMul", {}, {random({3, 4}, DataType::int64), random({4, 2}, DataType::int64)});
  check("Gemm", {{"transA", 1}, {"transB", 1}, {"alpha", 0.5F}, {"beta", 2.0F}},
        {random({13, 7}), random({11, 13}), random({7, 1})});
  expect("MatMul", {}, {values({2, 2}, {1, 2, 3, 4}), values({2, 1}, {5, 6})}, values({2, 1}, {17, 39}));
}

TEST_CASE("convolution agrees with its reference", "[ops]") {
  check("Conv", {{"strides", Shape{2, 1}}, {"group", 3}}, {random({1, 6, 11, 13}), random({9, 2, 3, 3})});
  check("Conv", {{"strides", Shape{2, 2}}, {"pads", Shape{3, 3, 3, 3}}},
        {random({2, 3, 15, 17}), weight(random({16, 3, 7, 7})), weight(random({16}))});
  check("Conv", {}, {random({2, 24, 5, 3}), weight(random({21, 24, 1, 1}))});
  check("Conv", {{"strides", Shape{2, 2}}}, {random({1, 16, 7, 7}), weight(random({8, 16, 1, 1}))});
  check("Conv", {{"dilations", Shape{3}}, {"auto_pad", "SAME_LOWER"}}, {random({2, 5, 19}), weight(random({7, 5, 4}))});
  check("Conv", {{"pads", Shape{1, 0, 2, 0, 1, 1}}}, {random({1, 2, 3, 5, 4}), weight(random({3, 2, 2, 3, 3}))});
  check("Conv", {{"group", 2}}, {random({1, 16, 4, 4}), weight(random({16, 8, 1, 1}))});
  check("Conv", {{"group", 8}, {"pads", Shape{1, 1, 1, 1}}},
        {random({2, 8, 9, 7}), weight(random({8, 1, 3, 3})), random({8})});
  check("Conv", {{"group", 5}, {"strides", Shape{2, 1}}, {"dilations", Shape{1, 3}}},
        {random({1, 5, 9, 9}), random({5, 1, 3, 2})});
  check("ConvTranspose",
        {{"group", 2}, {"strides", Shape{2, 3}}, {"output_padding", Shape{1, 0}}, {"pads", Shape{1, 0, 0, 2}}},
        {random({1, 10, 4, 5}), weight(random({10, 7, 3, 3}))});
  expect("Conv", {{"auto_pad", "SAME_UPPER"}, {"strides", Shape{2}}},
         {values({1, 1, 4}, {1, 2, 3, 4}), values({1, 1, 3}, {1, 10, 100})}, values({1, 1, 2}, {321, 43}));
  expect("ConvTranspose", {{"strides", Shape{2}}}, {values({1, 1, 2}, {1, 2}), values({1, 1, 3}, {1, 10, 100})},
         values({1, 1, 5}, {1, 10, 102, 20, 200}));
}

TEST_CASE("a first layer keeps a NaN within the windows that hold it", "[ops][quick]") {
  const double not_a_number = std::numeric_limits<double>::quiet_NaN();
  expect("Conv", {{"strides", Shape{2}}, {"pads", Shape{1, 1}}},
         {values({1, 1, 7}, {1, 2, not_a_number, 4, 5, 6, 7}), weight(values({1, 1, 3}, {1, 10, 100}))},
         values({1, 1, 4}, {210, not_a_number, 654, 76}));
}

TEST_CASE("tiles keep within any device's limits", "[plan]") {
  for (const std::uint32_t subgroup : {4U, 8U, 16U, 32U, 64U, 128U}) {
    for (const std::uint32_t side : {8U, 16U}) {
      const Capabilities weak{.subgroup_size = subgroup, .matrices = {{side, 16, 16}}, .compute_units = 64};
      for (std::int64_t extent = 1; extent < 10000; extent = 3 * extent + 1) {
        for (const bool cooperative : {false, true}) {
          const Tile tile = usual_tile({.m = extent, .n = extent, .k = 4096}, weak, Tier::of(weak, cooperative));
          CAPTURE(subgroup, side, extent, cooperative);
          CHECK(tile.threads() <= weak.invocations);
          CHECK(tile.shared_bytes() <= weak.shared_bytes);
          CHECK(tile.size().k >= tile.tier.word_lanes);
          CHECK(tile.threads() % (tile.size().k / tile.tier.word_lanes) == 0);
        }
      }
    }
  }
}

}  // namespace hekla::test
