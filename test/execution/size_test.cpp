#include <catch2/catch_test_macros.hpp>
#include <random>

#include "backend/execution/symbols.hpp"

namespace hekla::test {
namespace {

/// Seeded arithmetic and comparisons on three sizes. Returns every size that it makes, and notes every answer.
std::vector<Size> calculate(std::vector<Size> sizes, unsigned seed, std::vector<std::int64_t>& answers) {
  std::mt19937 generator(seed);
  const auto any = [&] { return generator() % 3 == 0 ? Size(generator() % 9) : sizes[generator() % sizes.size()]; };
  for (int step = 0; step < 12; ++step) {
    const Size a = any();
    const Size b = any();
    switch (generator() % 16) {
      case 0: answers.push_back(a == b ? 1 : 0); break;
      case 1: answers.push_back(a < b ? 1 : 0); break;
      case 2: answers.push_back(generator() % 4 == 0 ? std::int64_t{a} : 0); break;
      case 3:
      case 4:
      case 5: sizes.push_back(b == 0 ? a : a / b); break;
      case 6:
      case 7: sizes.push_back(b == 0 ? a : a % b); break;
      case 8:
      case 9: sizes.push_back(a - b); break;
      case 10:
      case 11: sizes.push_back(step < 6 ? a * b : a); break;
      default: sizes.push_back(a + b);
    }
  }
  return sizes;
}

}  // namespace

TEST_CASE("wherever its guards hold, a formula gives what plain numbers do", "[sizes]") {
  constexpr Bounds range{0, 7};
  std::int64_t served = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    Symbols symbols;
    const std::vector<Size> open{symbols.add("a", seed % 8, range), symbols.add("b", seed / 3 % 8, range),
                                 symbols.add("c", seed / 7 % 8, range)};
    std::vector<std::int64_t> answers;
    const std::vector<Size> formulas = calculate(open, seed, answers);
    symbols.freeze();
    REQUIRE(symbols.evaluate(present(open)));

    for (std::int64_t point = 0; point < 512; ++point) {
      const std::vector<std::int64_t> numbers{point % 8, point / 8 % 8, point / 64};
      const std::optional<SizeValues> values = symbols.evaluate(numbers);
      if (!values) continue;
      ++served;
      std::vector<std::int64_t> plain_answers;
      const std::vector<Size> plain = calculate({numbers.begin(), numbers.end()}, seed, plain_answers);
      const auto agrees = [&](Size formula, std::int64_t number) {
        return (*values)(formula) == number && formula.upper_bound() >= number;
      };
      if (plain_answers != answers || !std::ranges::equal(formulas, plain, agrees)) FAIL(seed << " at " << point);
    }
  }
  // Guards that pinned everything would pass the above.
  CHECK(served > 300 * 100);
}

TEST_CASE("an equality makes one size of two, and a coincidence does not", "[sizes]") {
  Symbols symbols;
  const Size past = symbols.add("past", 63, {2, 255});
  const Size mask = symbols.add("mask", 64, {2, 256});
  CHECK_FALSE(always_equal(mask, 64));
  CHECK_FALSE(always_multiple(mask, 8));
  CHECK(always_multiple(mask * 768, 8));
  CHECK_FALSE(always_equal(past + 1, mask));

  CHECK(past + 1 == mask);
  CHECK(always_equal(12 * mask * mask / (past + 1), 12 * past + 12));
  CHECK(mask < 100);
  symbols.freeze();
  CHECK(symbols.describe() == std::vector<std::string>{"past from 2 to 98", "mask = past + 1"});
}

}  // namespace hekla::test
