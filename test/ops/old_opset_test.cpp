#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("before opset 7, an attribute places the second operand", "[old opsets]") {
  const Input x = values({2, 2}, {1, 2, 3, 4});
  const Input y = values({2}, {2, 3});
  const Attributes rows{{"broadcast", 1}, {"axis", 0}};
  expect(single_node("Sub", rows, {x, y}, 1, 6), values({2, 2}, {-1, 0, 0, 1}));
  expect(single_node("Sub", {{"broadcast", 1}}, {x, y}, 1, 6), values({2, 2}, {-1, -1, 1, 1}));
  expect(single_node("Pow", rows, {x, y}, 1, 1), values({2, 2}, {1, 4, 27, 64}));
  expect(single_node("Greater", rows, {x, y}, 1, 1), values({2, 2}, {0, 0, 0, 1}, DataType::boolean));
  CHECK_THAT(refusal(single_node("Add", {{"broadcast", 1}, {"axis", 1}}, {x, x}, 1, 6)),
             Catch::Matchers::ContainsSubstring("does not fit into [2, 2] from axis 1"));
}

TEST_CASE("old opsets have other attributes and defaults", "[old opsets]") {
  const Input x = values({1, 2, 2}, {-1, -2, -3, 4});
  expect(single_node("PRelu", {}, {x, values({2}, {1, 10})}, 1, 6), values({1, 2, 2}, {-1, -2, -30, 4}));
  expect(single_node("Reshape", {{"shape", std::vector<std::int64_t>{-1}}}, {x}, 1, 4), values({4}, {-1, -2, -3, 4}));
  expect(single_node("Concat", {}, {x, x}, 1, 3), values({1, 4, 2}, {-1, -2, -3, 4, -1, -2, -3, 4}));
  expect(single_node("Dropout", {{"is_test", 1}}, {x}, 1, 6), x);
  CHECK_THAT(refusal_of({.op = "Dropout", .version = 6}), Catch::Matchers::ContainsSubstring("only with is_test=1"));
  CHECK_THAT(refusal_of({.op = "BatchNormalization", .version = 6}),
             Catch::Matchers::ContainsSubstring("only with is_test=1"));
}

TEST_CASE("a batch normalization may have statistics for each position", "[old opsets]") {
  const auto each = [](const std::vector<double>& elements) { return weight(values({2, 2}, elements)); };
  expect(single_node("BatchNormalization", {{"spatial", 0}, {"epsilon", 0.0F}},
                     {values({2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8}), each({1, 2, 3, 4}), each({0, 0, 0, 100}),
                      each({1, 0, 1, 0}), each({1, 4, 1, 16})},
                     1, 8),
         values({2, 2, 2}, {0, 2, 6, 104, 4, 6, 18, 108}));
}

}  // namespace hekla::test
