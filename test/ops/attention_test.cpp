#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <limits>

#include "test/harness.hpp"

namespace hekla::test {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("attention hides what masks and causality hide", "[ops]") {
  // Equal scores make each output the mean of the values in sight.
  const Input queries = values({1, 1, 2, 1}, {0, 0});
  const Input past = values({1, 1, 1, 1}, {2});
  const Input fresh = values({1, 1, 2, 1}, {4, 9});
  expect("Attention", {{"is_causal", 1}}, {queries, fresh, fresh, {}, past, past}, values({1, 1, 2, 1}, {3, 5}));
  const Input short_mask = values({2, 2}, {1, 1, 0, 1}, DataType::boolean);
  expect("Attention", {}, {queries, fresh, fresh, short_mask, past, past}, values({1, 1, 2, 1}, {3, 4}));
  check("Attention", {{"q_num_heads", 4}, {"kv_num_heads", 2}, {"softcap", 3.0F}},
        {random({2, 5, 32}), random({2, 7, 16}), random({2, 7, 6}), random({5, 7})});
  const Input three_heads = random({1, 3, 2, 4});
  CHECK_THAT(refusal(single_node("Attention", {}, {random({1, 4, 2, 4}), three_heads, three_heads})),
             ContainsSubstring("do not fit each other"));
}

TEST_CASE("a query that sees no key gives zeros", "[ops]") {
  constexpr double hidden = -std::numeric_limits<double>::infinity();
  const Input queries = values({1, 1, 3, 1}, {0, 0, 0});
  const Input keys = values({1, 1, 3, 1}, {2, 4, 9});
  const Input mask = GENERATE_COPY(values({3}, {0, 1, 1}, DataType::boolean), values({3}, {hidden, 0, 0}));
  // With a fourth output the scores are stored.
  for (const int outputs : {1, 4}) {
    expect(single_node("Attention", {{"is_causal", 1}, {"qk_matmul_output_mode", 3}}, {queries, keys, keys, mask},
                       outputs),
           values({1, 1, 3, 1}, {0, 4, 6.5}));
  }
  const double nan = std::numeric_limits<double>::quiet_NaN();
  expect("Attention", {{"is_causal", 1}}, {values({1, 1, 3, 1}, {nan, nan, 0}), keys, keys, mask},
         values({1, 1, 3, 1}, {0, nan, 6.5}));
}

TEST_CASE("causality counts from the end of the filled keys", "[ops]") {
  const Input queries = values({3, 1, 2, 1}, {0, 0, 0, 0, 0, 0});
  const Input keys = values({3, 1, 4, 1}, {2, 4, 9, 1, 2, 4, 9, 1, 2, 4, 9, 1});
  const Input filled = values({3}, {3, 1, 0}, DataType::int64);
  for (const int outputs : {1, 4}) {
    expect(single_node("Attention", {{"is_causal", 1}}, {queries, keys, keys, {}, {}, {}, filled}, outputs, 24),
           values({3, 1, 2, 1}, {3, 5, 0, 2, 0, 0}));
  }
}

TEST_CASE("linear attention follows its recurrence across chunks", "[ops]") {
  constexpr std::int64_t tokens = 200;
  constexpr double decay = -1.0 / 128;
  constexpr double rate = 1.0 / 64;
  std::vector<double> given;
  std::vector<double> wanted;
  double state = 0;
  for (std::int64_t token = 0; token < tokens; ++token) {
    given.push_back(static_cast<double>(token % 7));
    state *= std::exp(decay);
    state += rate * (given.back() - state);
    wanted.push_back(state);
  }
  const Shape shape{1, tokens, 1};
  const auto all = [&](double value) { return values(shape, std::vector(tokens, value)); };
  expect(single_node("LinearAttention", {{"q_num_heads", 1}, {"kv_num_heads", 1}},
                     {all(1), all(1), values(shape, given), {}, all(decay), all(rate)}, 1, 27),
         values(shape, wanted));
}

}  // namespace hekla::test
