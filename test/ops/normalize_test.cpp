#include <catch2/catch_test_macros.hpp>
#include <limits>
#include <numbers>

#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("normalize agrees with its reference", "[ops][quick]") {
  check("LayerNormalization", {}, {random({2, 5, 96}), weight(random({96})), weight(random({96}))});
  check("LayerNormalization", {{"axis", 1}}, {between(900, 1100, {3, 7, 29}), random({7, 29})}, 3);
  check("RMSNormalization", {}, {random({9, 5}), random({5})});
  check("InstanceNormalization", {}, {random({2, 3, 7, 5}), random({3}), random({3})});
  check("GroupNormalization", {{"num_groups", 2}}, {random({2, 6, 5}), weight(random({6})), weight(random({6}))});
  expect("LayerNormalization", {{"epsilon", 3.0F}}, {values({2}, {1, 3}), values({2}, {1, 4})}, values({2}, {-0.5, 2}));
}

TEST_CASE("softmax agrees with its reference", "[ops][quick]") {
  check("Softmax", {}, {random({3, 7})});
  check("Softmax", {}, {between(-20, 20, {2, 3, 128})});
  check("Softmax", {}, {random({2, 1001})});
  check("Softmax", {{"axis", 1}}, {random({2, 21, 5})});
  check("LogSoftmax", {}, {between(990, 1000, {5, 33})});
  check(single_node("Softmax", {}, {random({2, 3, 5})}, 1, 11));
  expect("Softmax", {}, {values({3}, {0, std::numbers::ln2 * 2, -std::numeric_limits<double>::infinity()})},
         values({3}, {0.2, 0.8, 0}));
}

TEST_CASE("a mask of the lowest float works in half precision", "[ops]") {
  const double lowest = std::numeric_limits<float>::lowest();
  check("Softmax", {}, {values({2, 2}, {lowest, lowest, lowest, 0})});

  Network network;
  const std::string mask =
      network.add("Mul", {network.add(values({2, 1, 3}, {1, 1, 1, 0, 1, 0})), network.add(number(lowest))});
  network.add("Softmax", {network.add("Add", {network.add(between(-40, -30, {2, 4, 3})), mask})});
  check(network);
}

}  // namespace hekla::test
