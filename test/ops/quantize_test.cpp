#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("quantizing rounds to even before the zero point, and saturates", "[ops]") {
  expect("QuantizeLinear", {}, {values({5}, {1, 3, 5, 1e9, -1e9}), number(2), number(1, DataType::int16)},
         values({5}, {1, 3, 3, 32767, -32768}, DataType::int16));
  expect("QuantizeLinear", {},
         {values({7}, {-1, -3, -2.9, 300, infinity, -infinity, std::nan("")}), number(2), number(-7, DataType::int8)},
         values({7}, {-7, -9, -8, 127, 127, -128, -128}, DataType::int8));
  expect("DynamicQuantizeLinear", {}, {values({2}, {0, 0})}, values({2}, {0, 0}, DataType::uint8));
}

TEST_CASE("dequantizing takes a short last block, and integers that halves cannot hold", "[ops]") {
  expect("DequantizeLinear", {{"axis", 0}, {"block_size", 2}},
         {values({3}, {1, 2, 3}, DataType::int8), values({2}, {1, 10})}, values({3}, {1, 2, 30}));
  check("DequantizeLinear", {}, {between(-1e6, 1e6, {3, 5}, DataType::int32), number(1e-5)});
}

TEST_CASE("integer matmuls take a zero point for each row and column", "[ops][quick]") {
  const Input square = values({2, 2}, {1, 2, 3, 5}, DataType::uint8);
  const Input zeros = values({2}, {1, 4}, DataType::uint8);
  expect("MatMulInteger", {}, {square, square, zeros, zeros}, values({2, 2}, {2, 1, 2, 3}, DataType::int32));
}

}  // namespace hekla::test
