#include "ops/builtin.hpp"
#include "ops/control/control.hpp"
#include "ops/gather/gather.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/rules.hpp"
#include "ops/sort/sort.hpp"

namespace hekla {
namespace {

/// The row-major positions of the elements that are not zero, as int32. Only their number comes back to the host.
Value positions_of_truths(Builder& b, const Value& x) {
  const Value marks = b.cast(b.cast(b.reshape(x, {x.count()}), DataType::boolean), DataType::int32);
  const std::int64_t count = b.integer(reduce(b, Reduction::sum, marks, {0}));
  if (count == 0) return b.filled({0}, 0, DataType::int32);
  return sorted_positions(b, marks, 0, count, Direction::descending);
}

Value non_zero(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Value positions = positions_of_truths(b, x);
  if (x.rank() == 0 || positions.count() == 0) return b.filled({x.rank(), positions.count()}, 0, DataType::int64);
  Values coordinates;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const Value outer = b.div(positions, static_cast<double>(x.count(axis + 1, x.rank())));
    coordinates.push_back(b.cast(b.apply(Function::rem, {outer, static_cast<double>(x.shape[axis])}), DataType::int64));
  }
  return stack(b, coordinates, 0);
}

Value compress(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const std::optional<std::int64_t> axis = call.find<std::int64_t>("axis");
  return gather(b, axis ? x : b.reshape(x, {x.count()}), positions_of_truths(b, call.input(1)), axis.value_or(0));
}

}  // namespace

void add_selection_rules(Rules& rules) {
  rules.add("Compress", compress);
  rules.add("NonZero", non_zero);
}

}  // namespace hekla
