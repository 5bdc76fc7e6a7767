#include "backend/base/small_vector.hpp"

#include <catch2/catch_test_macros.hpp>
#include <random>

namespace hekla::test {

TEST_CASE("a small vector behaves as a vector, within its room and past it", "[base]") {
  std::mt19937 generator(1);  // NOLINT(bugprone-random-generator-seed): every run must see the same numbers.
  SmallVector<int, 3> small;
  std::vector<int> plain;
  for (int step = 0; step < 5000; ++step) {
    const auto place = static_cast<std::ptrdiff_t>(generator() % (plain.size() + 1));
    const std::size_t count = generator() % 4;
    const auto change = [&, kind = generator() % 7](auto& list) {
      auto other = list;
      switch (kind) {
        case 0: list.push_back(step); break;
        case 1: list.insert(list.begin() + place, count, step); break;
        case 2: list.insert(list.begin() + place, other.begin(), other.begin() + place / 2); break;
        case 3: list.erase(list.begin() + place / 2, list.begin() + place); break;
        case 4: list.resize(count * 2, step); break;
        case 5: list = decltype(other)(count, step); break;
        default: list = std::move(other);
      }
    };
    change(small);
    change(plain);
    REQUIRE(std::vector<int>(small) == plain);
  }
}

}  // namespace hekla::test
