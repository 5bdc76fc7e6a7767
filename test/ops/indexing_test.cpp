#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "test/harness.hpp"

namespace hekla::test {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("ReverseSequence copies what lies past a length, even a length of zero", "[ops]") {
  const Input x = values({3, 2}, {1, 2, 3, 4, 5, 6});
  expect("ReverseSequence", {}, {x, values({2}, {0, 2}, DataType::int64)}, values({3, 2}, {1, 4, 3, 2, 5, 6}));
  const Input negative = values({2}, {-1, 2}, DataType::int64);
  CHECK_THAT(refusal(single_node("ReverseSequence", {}, {x, negative})), ContainsSubstring("an index is out of range"));
}

}  // namespace hekla::test
