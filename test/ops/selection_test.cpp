#include <catch2/catch_test_macros.hpp>

#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("selections take their length from the data", "[ops]") {
  expect("NonZero", {}, {values({2, 3}, {0, 5, 0, -1, 0, 2})}, values({2, 3}, {0, 1, 1, 1, 0, 2}, DataType::int64));
  expect("NonZero", {}, {values({3}, {0, 0, 0})}, values({1, 0}, {}, DataType::int64));
  expect("Compress", {{"axis", 1}}, {values({1, 4}, {1, 2, 3, 4}), values({3}, {1, 0, 1}, DataType::boolean)},
         values({1, 2}, {1, 3}));
}

TEST_CASE("suppression agrees with its reference", "[ops]") {
  const auto suppression = [](const Input& boxes, const Input& scores, std::int64_t most, double least) {
    return std::vector{boxes, scores, list({most}), number(0.3), number(least)};
  };
  check("NonMaxSuppression", {}, suppression(between(0, 30, {2, 301, 4}), between(0, 1, {2, 3, 301}), 40, 0.2));
  // The second box hides under the first, so it cannot hide the third.
  const Input row = values({1, 3, 4}, {0, 0, 1, 4, 0, 1, 1, 5, 0, 3, 1, 6});
  const Input scores = values({1, 1, 3}, {0.9, 0.8, 0.7});
  expect("NonMaxSuppression", {}, suppression(row, scores, 9, 0), values({2, 3}, {0, 0, 0, 0, 0, 2}, DataType::int64));
  expect("NonMaxSuppression", {}, suppression(row, scores, 9, 1), values({0, 3}, {}, DataType::int64));
}

}  // namespace hekla::test
