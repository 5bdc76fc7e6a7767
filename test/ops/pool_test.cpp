#include <catch2/catch_test_macros.hpp>

#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("pool agrees with its reference", "[ops][quick]") {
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

TEST_CASE("the position of a maximum is the first, and never in the padding", "[ops]") {
  Network n;
  const std::string x = n.add(values({1, 2, 2}, {0, 0, -1, 5}));
  const std::string maxima = n.add("MaxPool", {x}, {{"kernel_shape", Shape{2}}, {"pads", Shape{1, 1}}}, 2);
  n.expose(maxima + ".1");
  expect(n, values({1, 2, 3}, {0, 0, 1, 2, 3, 3}, DataType::int64));
}

TEST_CASE("an Lp pool's last window may reach past the input", "[ops]") {
  expect("LpPool", {{"kernel_shape", Shape{2}}, {"strides", Shape{2}}, {"ceil_mode", 1}},
         {values({1, 1, 3}, {3, -4, -2})}, values({1, 1, 2}, {5, 2}));
}

}  // namespace hekla::test
