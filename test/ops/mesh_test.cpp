#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "test/harness.hpp"

namespace hekla::test {
namespace {

using Catch::Matchers::ContainsSubstring;

/// A triangle over the whole picture at a depth of 0.5, and then one over its right half at `depth`.
Network two_layers(double depth, const Input& attributes, bool blend = false) {
  const Input positions =
      values({6, 3}, {-1, -1, 0.5, 3, -1, 0.5, -1, 3, 0.5, 0, -1, depth, 4, -1, depth, 0, 7, depth});
  return single_node("hekla.Rasterize", {{"height", 1}, {"width", 2}, {"blend", blend ? 1 : 0}},
                     {positions, values({2, 3}, {0, 1, 2, 5, 4, 3}, DataType::int32), attributes}, 3);
}

void need_drawing() {
  if (!gpu().capabilities.graphics) SKIP("the device cannot draw");
}

}  // namespace

TEST_CASE("the depth test passes what is nearer or as near", "[ops]") {
  need_drawing();
  const Input layer = values({6, 1}, {1, 1, 1, 2, 2, 2});
  expect(two_layers(0.25, layer), values({1, 2, 1}, {1, 2}));
  expect(two_layers(0.5, layer), values({1, 2, 1}, {1, 2}));
  expect(two_layers(0.75, layer), values({1, 2, 1}, {1, 1}));
}

TEST_CASE("blending lays a triangle over the others by its alpha", "[ops]") {
  need_drawing();
  const Input colours = values({6, 4}, {1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 0, 1, 0, .25, 0, 1, 0, .25, 0, 1, 0, .25});
  expect(two_layers(0.25, colours, true), values({1, 2, 4}, {1, 0, 0, 1, 0.75, 0.25, 0, 1}));
}

TEST_CASE("any number of attributes is interpolated in perspective", "[ops]") {
  need_drawing();
  // The corners fall on a device's grid of subpixels.
  const Input positions = values({3, 4}, {-0.75, -0.875, 0.25, 1, 1.75, -1, 1, 2, -1, 3.5, 3, 4});
  for (const std::int64_t channels : {1, 2, 3, 7}) {
    check("hekla.Rasterize", {{"height", 8}, {"width", 16}},
          {positions, values({1, 3}, {0, 1, 2}, DataType::int64), random({3, channels})}, 3);
  }
  check("hekla.Rasterize", {{"height", 2}, {"width", 3}}, {positions, random({0, 3}, DataType::int32), random({3, 2})},
        3);
}

TEST_CASE("drawing is refused without a graphics queue, and for a vertex that is not there", "[ops]") {
  CHECK_THROWS_WITH(plan_of(two_layers(0, random({6, 1}))), ContainsSubstring("no graphics queue"));
  need_drawing();
  CHECK_THAT(refusal(single_node("hekla.Rasterize", {{"height", 2}, {"width", 2}},
                                 {random({3, 3}), values({1, 3}, {0, 1, 3}, DataType::int32), random({3, 1})})),
             ContainsSubstring("range"));
}

}  // namespace hekla::test
