#include "backend/execution/value.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "backend/execution/host_tensor.hpp"
#include "hekla/error.hpp"

namespace hekla::test {
namespace {

using Catch::Matchers::ContainsSubstring;

/// Where in memory a view's elements are, in its own order.
Shape places(const Value& view) {
  const Integers found =
      integers_of(read_view(make_tensor(DataType::int64, {24}, Integers(Integers::LinSpaced(24, 0, 23))), view));
  return {found.begin(), found.end()};
}

Value view_of(const Shape& shape) { return dense_view(0, DataType::int64, shape); }

}  // namespace

TEST_CASE("views show the elements that they should", "[execution]") {
  CHECK(places(permute(view_of({2, 3}), {1, 0})) == Shape{0, 3, 1, 4, 2, 5});
  CHECK(places(slice(view_of({2, 5}), 1, 4, 2, -3)) == Shape{4, 1, 9, 6});
  CHECK(places(broadcast(view_of({2, 1}), {2, 3})) == Shape{0, 0, 0, 1, 1, 1});
  CHECK(places(pick(view_of({2, 3}), 1, 2)) == Shape{2, 5});
  CHECK(unpermute(permute(view_of({2, 3, 4}), {1, 2, 0}), {1, 2, 0}) == view_of({2, 3, 4}));
}

TEST_CASE("a reshape is a view exactly where strides can express it", "[execution]") {
  const Value turned = permute(view_of({2, 3, 4}), {2, 0, 1});
  for (const Shape& shape : {Shape{4, 6}, Shape{2, 2, 1, 3, 2}}) {
    const std::optional<Value> view = reshape_view(turned, shape);
    REQUIRE(view);
    CHECK(places(*view) == places(turned));
  }
  CHECK(!reshape_view(turned, {8, 3}));
  CHECK(!reshape_view(turned, {6, 4}));
}

TEST_CASE("a view cannot leave its tensor", "[execution]") {
  CHECK_THROWS_WITH(slice(view_of({5}), 0, 3, 3), ContainsSubstring("has no 3 elements from 3 on"));
  CHECK_THROWS_WITH(permute(view_of({2, 3}), {0, 0}), ContainsSubstring("names an axis twice"));
  CHECK_THROWS_WITH(broadcast(view_of({2}), {3}), ContainsSubstring("does not broadcast to [3]"));
  CHECK_THROWS_WITH(reshape_view(view_of({2}), {3}), ContainsSubstring("cannot reshape [2] to [3]"));
}

}  // namespace hekla::test
