#include <catch2/catch_test_macros.hpp>

#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("long transposes turn blocks in registers", "[ops]") {
  check("Transpose", {}, {random({72, 136}, DataType::float16)});
  check("Transpose", {{"perm", Shape{0, 3, 2, 1}}}, {random({2, 33, 3, 38})});
  CHECK(plan_of(single_node("Transpose", {}, {random({72, 136})}))
            .encoding.dispatches[0]
            .label.ends_with("(transposing)"));
}

TEST_CASE("elementwise operations on many elements take whole words", "[ops]") {
  check("Add", {}, {random({41, 24}, DataType::float16), random({41, 1}, DataType::float16)});
  check("Where", {},
        {random({6, 100}, DataType::boolean), random({100}, DataType::int8), random({6, 100}, DataType::int8)});
  check("Mul", {}, {random({301, 2}, DataType::int64), random({301, 2}, DataType::int64)});
}

TEST_CASE("rows are held in registers, or streamed if they are too long", "[ops]") {
  for (const std::int64_t columns : {776, 16392}) {
    check("LayerNormalization", {}, {random({3, columns}, DataType::float16), random({columns}, DataType::float16)});
    check("LogSoftmax", {}, {random({3, columns})});
  }
}

TEST_CASE("a gather of evenly spaced rows is a view", "[ops]") {
  const auto rows = [](const std::vector<double>& indices) {
    return single_node("Gather", {{"axis", 1}},
                       {values({1, 5}, {10, 11, 12, 13, 14}), weight(values({2, 2}, indices, DataType::int64))});
  };
  expect(rows({4, 3, 2, 1}), values({1, 2, 2}, {14, 13, 12, 11}));
  expect(rows({2, 2, 2, 2}), values({1, 2, 2}, {12, 12, 12, 12}));
  expect(rows({-2, -1, 0, 1}), values({1, 2, 2}, {13, 14, 10, 11}));
  CHECK(plan_of(rows({1, 2, 3, 4})).encoding.dispatches[0].label == "raster");
}

}  // namespace hekla::test
