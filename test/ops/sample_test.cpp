#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <limits>

#include "test/harness.hpp"

namespace hekla::test {
namespace {

using Catch::Matchers::ContainsSubstring;

Input scales(const std::vector<double>& factors) { return weight(values({std::ssize(factors)}, factors)); }

}  // namespace

TEST_CASE("nearest resizing clamps, and breaks ties exactly", "[ops]") {
  expect("Resize", {{"nearest_mode", "floor"}}, {values({3}, {10, 20, 30}), {}, scales({2})},
         values({6}, {10, 10, 10, 20, 20, 30}));
  // The middle pixel lies at 6.5.
  const Input ramp = values({14}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13});
  expect("Resize", {}, {ramp, {}, {}, list({3})}, values({3}, {2, 6, 11}));
  expect("Resize", {{"nearest_mode", "round_prefer_ceil"}}, {ramp, {}, {}, list({3})}, values({3}, {2, 7, 11}));
  expect(single_node("Resize", {}, {values({4}, {1, 2, 3, 4}), scales({0.6})}, 1, 10), values({2}, {1, 3}));
}

TEST_CASE("interpolated integers are rounded, and saturate", "[ops]") {
  expect("Resize", {{"mode", "cubic"}}, {values({2}, {0, 255}, DataType::uint8), {}, scales({2})},
         values({4}, {0, 58, 197, 255}, DataType::uint8));
}

TEST_CASE("enlarging by whole factors between convolutions is one copy", "[ops]") {
  Network n;
  const std::string small =
      n.add("Conv", {n.add(random({1, 8, 1, 1})), n.add(weight(random({8, 8, 1, 1})))}, {{"pads", Shape{1, 1, 1, 1}}});
  const std::string large = n.add("Resize", {small, "", n.add(scales({1, 1, 2, 3}))});
  n.add("Conv", {large, n.add(weight(random({8, 8, 6, 9})))});
  check(n);
  CHECK(plan_of(n).encoding.dispatches.size() == 3);
}

TEST_CASE("resizing refuses scales and sizes that mean nothing", "[ops]") {
  CHECK_THAT(refusal(single_node("Resize", {}, {random({3}), {}, scales({infinity})})),
             ContainsSubstring("a scale cannot be inf"));
  CHECK_THAT(refusal(single_node("Resize", {}, {random({3}), {}, scales({2, 2})})),
             ContainsSubstring("1 axes need as many scales, not 2"));
  CHECK_THAT(refusal(single_node("Resize", {}, {random({0}), {}, {}, list({2})})),
             ContainsSubstring("an empty tensor cannot be resized"));
}

TEST_CASE("a grid may point anywhere", "[ops]") {
  const Input grid = values({1, 4, 1}, {-infinity, 0, 1.5, 1e30});
  expect("GridSample", {}, {values({1, 1, 2}, {2, 4}), grid}, values({1, 1, 4}, {0, 3, 0, 0}));
  expect("GridSample", {{"padding_mode", "border"}}, {values({1, 1, 2}, {2, 4}), grid},
         values({1, 1, 4}, {2, 3, 4, 4}));
}

TEST_CASE("region pooling agrees with its reference", "[ops]") {
  const Input boxes = values({4, 4}, {1, 1, 4.5, 4, -90.25, -70, 300, 250, 3, 3, 3, 3, 40, 40, 50, 50});
  const Input images = values({4}, {0, 1, 1, 0}, DataType::int64);
  check("RoiAlign", {{"output_height", 2}, {"output_width", 3}}, {random({2, 8, 5, 7}), boxes, images});
  check("RoiAlign", {{"mode", "max"}, {"sampling_ratio", 2}}, {random({2, 3, 5, 7}), boxes, images});
  // More samples in the bin than one thread takes.
  check("RoiAlign", {},
        {between(1, 2, {1, 1, 300, 300}), values({1, 4}, {2, 2, 295, 295}), values({1}, {0}, DataType::int64)});
  CHECK_THAT(refusal(single_node("RoiAlign", {}, {random({1, 1, 5, 7}), boxes, images})),
             ContainsSubstring("an index is out of range"));
}

TEST_CASE("columns add up where blocks overlap, and leave zeros where none lies", "[ops]") {
  const Input blocks = values({1, 2, 2}, {1, 2, 10, 20});
  expect("Col2Im", {}, {blocks, list({1, 3}), list({1, 2})}, values({1, 1, 1, 3}, {1, 12, 20}));
  expect("Col2Im", {{"strides", Shape{1, 3}}}, {blocks, list({1, 5}), list({1, 2})},
         values({1, 1, 1, 5}, {1, 10, 0, 2, 20}));
}

}  // namespace hekla::test
