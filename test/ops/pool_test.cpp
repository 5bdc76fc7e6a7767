#include <catch2/catch_test_macros.hpp>

#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("pool agrees with its reference", "[ops]") {
  check("MaxPool", {{"kernel_shape", Shape{3, 3}}, {"strides", Shape{2, 2}}, {"pads", Shape{1, 1, 1, 1}}},
        {random({2, 8, 9, 11})});
  check("MaxPool", {{"kernel_shape", Shape{2}}, {"dilations", Shape{3}}}, {random({1, 3, 13}, DataType::int8)});
  check("AveragePool", {{"kernel_shape", Shape{2, 3, 2}}, {"auto_pad", "SAME_UPPER"}}, {random({1, 5, 3, 4, 5})});
  check("AveragePool", {{"kernel_shape", Shape{3, 2}}, {"strides", Shape{2, 3}}, {"ceil_mode", 1}},
        {random({1, 3, 8, 7})});
  expect("AveragePool",
         {{"kernel_shape", Shape{3}},
          {"strides", Shape{2}},
          {"pads", Shape{1, 1}},
          {"ceil_mode", 1},
          {"count_include_pad", 1}},
         {values({1, 1, 6}, {1, 2, 3, 4, 5, 6})}, values({1, 1, 4}, {1, 3, 5, 3}));
  expect("MaxPool", {{"kernel_shape", Shape{2}}, {"pads", Shape{1, 1}}}, {values({1, 1, 2}, {-3, -2})},
         values({1, 1, 3}, {-3, -2, -2}));
}

}  // namespace hekla::test
