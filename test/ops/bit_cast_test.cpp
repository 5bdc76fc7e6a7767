#include <catch2/catch_test_macros.hpp>

#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("BitCast sees the model's type and not the storage", "[ops]") {
  expect(single_node("BitCast", {{"to", 5}}, {values({2}, {1, -2}, DataType::float16)}, 1, 26),
         values({2}, {0x3C00, -0x4000}, DataType::int16));
  check(single_node("BitCast", {{"to", 1}}, {between(0x3F000000, 0x50000000, {7}, DataType::int32)}, 1, 26));
  CHECK(refusal(single_node("BitCast", {{"to", 7}}, {random({2})}, 1, 26)).ends_with("differ in width"));
}

}  // namespace hekla::test
