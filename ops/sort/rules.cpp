#include "ops/rules.hpp"

#include "ops/builtin.hpp"
#include "ops/gather/gather.hpp"
#include "ops/sort/sort.hpp"

namespace hekla {
namespace {

Values top_k(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const std::int64_t axis = call.integer("axis", -1);
  const std::int64_t count = call.version() < 10 ? call.require<std::int64_t>("k") : b.integer(call.input(1));
  const Direction direction = call.flag("largest", true) ? Direction::descending : Direction::ascending;
  const Value positions = sorted_positions(b, x, axis, count, direction);
  return {gather_elements(b, x, positions, axis), b.cast(positions, DataType::int64)};
}

}  // namespace

void add_sort_rules(Rules& rules) { rules.add("TopK", top_k); }

}  // namespace hekla
