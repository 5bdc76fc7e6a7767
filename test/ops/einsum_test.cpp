#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "test/harness.hpp"

namespace hekla::test {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("einsum contracts, broadcasts and takes diagonals", "[ops]") {
  const Input square = values({2, 2}, {1, 2, 3, 4});
  expect("Einsum", {{"equation", "ij,jk,kl->li"}}, {square, square, square}, values({2, 2}, {37, 81, 54, 118}));
  expect("Einsum", {{"equation", "ii"}}, {square}, values({}, {5}));
  expect("Einsum", {{"equation", "...j,...j"}}, {square, values({1, 1}, {2})}, values({2}, {6, 14}));
  expect("Einsum", {{"equation", "ij,jk"}}, {random({1, 0}), random({0, 2})}, values({1, 2}, {0, 0}));
  const std::map<std::string, std::string> refused{{"i", "does not fit the shape"},
                                                   {"ijk", "does not fit the shape"},
                                                   {"ij,jk", "is not for 1 inputs"},
                                                   {"ij->k", "has one that no input has"},
                                                   {"ij->ii", "repeats a letter"},
                                                   {"i.j", "only letters and one ellipsis"},
                                                   {"......", "only letters and one ellipsis"}};
  for (const auto& [equation, message] : refused) {
    CHECK_THAT(refusal(single_node("Einsum", {{"equation", equation}}, {square})), ContainsSubstring(message));
  }
}

}  // namespace hekla::test
