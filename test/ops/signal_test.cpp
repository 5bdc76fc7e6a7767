#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <numbers>

#include "test/harness.hpp"

namespace hekla::test {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("a delayed impulse turns around the circle, by each method of transform", "[ops]") {
  for (const std::int64_t length : {12, 600, 521}) {
    const std::int64_t bins = length / 2 + 1;
    std::vector<double> wanted;
    for (std::int64_t bin = 0; bin < bins; ++bin) {
      const double angle = -2 * std::numbers::pi * static_cast<double>(3 * bin) / static_cast<double>(length);
      wanted.insert(wanted.end(), {std::cos(angle), std::sin(angle)});
    }
    expect("DFT", {{"onesided", 1}}, {values({4, 1}, {0, 0, 0, 1}), list({length})}, values({bins, 2}, wanted));
  }
}

TEST_CASE("a one-sided inverse of odd length counts its last bin twice", "[ops]") {
  expect("DFT", {{"onesided", 1}, {"inverse", 1}}, {values({2, 2}, {3, 7, 3, 0}), list({3})},
         values({3, 1}, {3, 0, 0}));
}

TEST_CASE("frames of a short-time transform overlap", "[ops]") {
  check("STFT", {}, {random({2, 50, 1}), list({3}), weight(random({8}))});
  CHECK_THAT(refusal(single_node("STFT", {}, {random({1, 7, 1}), list({3}), random({8})})),
             ContainsSubstring("a frame of 8 samples is longer than the signal of 7"));
}

TEST_CASE("a real signal may lack the axis of parts, as PyTorch exports it", "[ops]") {
  expect("STFT", {}, {values({1, 4}, {1, 2, 4, 8}), list({2}), weight(values({2}, {1, 1}))},
         values({1, 2, 2, 2}, {3, 0, -1, 0, 12, 0, -4, 0}));
}

TEST_CASE("the angle of an empty bin, as exporters write it, is a number", "[ops]") {
  Network n;
  const std::string spectrum = n.add("STFT", {n.add(values({1, 2}, {3, 3})), n.add(list({1}))});
  const auto part = [&](double index) {
    return n.add("Gather", {spectrum, n.add(number(index, DataType::int64))}, {{"axis", 3}});
  };
  n.add("Atan", {n.add("Div", {part(1), part(0)})});
  expect(n, values({1, 1, 2}, {0, std::numbers::pi / 2}));
}

}  // namespace hekla::test
