#include <catch2/catch_test_macros.hpp>

#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("scatter agrees with its reference", "[ops][quick]") {
  check("ScatterElements", {{"axis", 1}},
        {random({4, 7, 3}), between(-7, 7, {3, 9, 2}, DataType::int64), random({3, 9, 2})});
  check("ScatterND", {{"reduction", std::string("max")}},
        {random({5, 4, 3}), between(-4, 4, {300, 2}, DataType::int64), random({300, 3})});
}

TEST_CASE("among updates of one element the last counts, or else all do", "[ops]") {
  const Input data = values({3}, {10, 20, 30});
  expect("ScatterElements", {}, {data, values({3}, {2, 0, -1}, DataType::int32), values({3}, {1, 2, 3})},
         values({3}, {2, 20, 3}));

  // More for one element than a thread may loop over.
  constexpr std::int64_t count = 70000;
  std::vector<double> places(count, 2);
  places[5] = places[count - 1] = 0;
  expect("ScatterElements", {{"reduction", std::string("add")}},
         {values({3}, {10, 20, 30}, DataType::int32), values({count}, places, DataType::int32),
          values({count}, std::vector<double>(count, 1), DataType::int32)},
         values({3}, {12, 20, 28 + count}, DataType::int32));
}

TEST_CASE("each index of a tuple must be within its own axis", "[ops]") {
  const Input tuple = values({1, 2}, {0, 3}, DataType::int64);
  CHECK(refusal(single_node("ScatterND", {}, {random({4, 3}), tuple, random({1})})).ends_with("an axis of size 3"));
  CHECK(refusal(single_node("GatherND", {}, {random({4, 3}), tuple})).ends_with("an axis of size 3"));
}

TEST_CASE("a cache wraps around only if it is circular", "[ops]") {
  const std::vector inputs{values({1, 3, 1}, {1, 2, 3}), values({1, 2, 1}, {8, 9}), values({1}, {-1}, DataType::int64)};
  expect(single_node("TensorScatter", {{"mode", std::string("circular")}}, inputs, 1, 24),
         values({1, 3, 1}, {9, 2, 8}));
  CHECK(refusal(single_node("TensorScatter", {}, inputs, 1, 24)).ends_with("an axis of size 3"));
}

}  // namespace hekla::test
