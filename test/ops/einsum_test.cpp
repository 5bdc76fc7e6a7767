#include <catch2/catch_test_macros.hpp>

#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("einsum contracts, broadcasts and takes diagonals", "[ops]") {
  const Input square = values({2, 2}, {1, 2, 3, 4});
  expect("Einsum", {{"equation", "ij,jk,kl->li"}}, {square, square, square}, values({2, 2}, {37, 81, 54, 118}));
  expect("Einsum", {{"equation", "ii"}}, {square}, values({}, {5}));
  expect("Einsum", {{"equation", "...j,...j"}}, {square, values({1, 1}, {2})}, values({2}, {6, 14}));
  expect("Einsum", {{"equation", "ij,jk"}}, {random({1, 0}), random({0, 2})}, values({1, 2}, {0, 0}));
  for (const char* const equation : {"i", "ijk", "ij,jk", "ij->k", "ij->ii", "i.j", "......"}) {
    CHECK_FALSE(refusal(single_node("Einsum", {{"equation", equation}}, {square})).empty());
  }
}

}  // namespace hekla::test
