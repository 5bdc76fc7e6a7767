#include <algorithm>
#include <catch2/catch_test_macros.hpp>

#include "test/ops/layers.hpp"

namespace hekla::test {
namespace {

struct RecurrentLayer {
  std::string op;
  std::int64_t steps = 3;
  std::int64_t batch = 1;
  std::int64_t units = 5;
  std::string direction = "bidirectional";
  Input lengths;

  [[nodiscard]] Network build() const {
    const std::int64_t rows = std::int64_t{op == "LSTM" ? 4 : op == "GRU" ? 3 : 1} * units;
    const std::int64_t directions = direction == "bidirectional" ? 2 : 1;
    const double limit = 1 / std::sqrt(units);
    return single_node(
        op, {{"direction", direction}, {"linear_before_reset", 1}},
        {random({steps, batch, 4}), weight(between(-0.5, 0.5, {directions, rows, 4})),
         weight(between(-limit, limit, {directions, rows, units})), weight(between(-0.5, 0.5, {directions, 2 * rows})),
         lengths, between(-1, 1, {directions, batch, units})},
        op == "LSTM" ? 3 : 2);
  }
  /// Without the copies of the first and the last states.
  [[nodiscard]] std::ptrdiff_t dispatches() const {
    return std::ranges::count(primitives_of(plan_of(build())), "recurrence") - 2;
  }
};

}  // namespace

TEST_CASE("fused recurrent cells agree with the reference", "[loop]") {
  check(RecurrentLayer{.op = "LSTM", .steps = 131, .batch = 2, .units = 24}.build());
  check(RecurrentLayer{.op = "LSTM", .batch = 5, .units = 136}.build());
  check(RecurrentLayer{.op = "GRU", .batch = 3, .units = 150, .lengths = values({3}, {3, 1, 2}, DataType::int32)}
            .build());
  check(RecurrentLayer{.op = "RNN", .direction = "reverse"}.build());
}

TEST_CASE("both directions of a recurrent layer take one dispatch a step, or fewer", "[loop]") {
  for (const std::string op : {"LSTM", "GRU", "RNN"}) {
    INFO(op);
    CHECK(RecurrentLayer{.op = op, .steps = 50, .batch = 3, .units = 320}.dispatches() == 50);
    CHECK(RecurrentLayer{.op = op, .steps = 200, .batch = 3, .units = 128}.dispatches() == 2);
  }
}

}  // namespace hekla::test
