#include <limits>

#include "ops/builtin.hpp"
#include "ops/gather/gather.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/rules.hpp"
#include "ops/scan/scan.hpp"
#include "ops/scatter/scatter.hpp"
#include "ops/sort/sort.hpp"

namespace hekla {
namespace {

/// For each element of a matrix, how many distinct values of its row are lower. All NaNs are one value.
Value ranks_in_rows(Builder& b, const Value& keys) {
  const std::int64_t length = keys.size(1);
  const Value order = sorted_positions(b, keys, 1, length, Direction::ascending);
  const Value sorted = gather_elements(b, keys, order, 1);
  const Value previous = b.concat(std::array{slice(sorted, 1, 0, 1), slice(sorted, 1, 0, length - 1)}, 1);
  Value same = b.equal(sorted, previous);
  if (is_float(keys.type)) same = b.either(same, b.apply(Function::is_nan, {previous}));
  const Value ranks = scan(b, Function::add, b.cast(b.negation(same), DataType::int32), 1);
  return scatter(b, b.filled(keys.shape, 0, DataType::int32), order, ranks, 1);
}

/// Likewise for whole columns, in dictionary order. Each round makes one row of two, so long columns take few sorts.
Value ranks_of_columns(Builder& b, const Value& keys) {
  const std::int64_t length = keys.size(1);
  if (keys.size(0) == 0 || length < 2) return b.filled({length}, 0, DataType::int32);
  const DataType pair = length * length > std::numeric_limits<std::int32_t>::max() ? DataType::int64 : DataType::int32;
  Value ranks = ranks_in_rows(b, keys);
  while (ranks.size(0) > 1) {
    const std::int64_t pairs = (ranks.size(0) + 1) / 2;
    const Value even = b.pad(b.cast(ranks, pair), {0, 0}, {ranks.size(0) % 2, 0}, b.filled({}, 0, pair));
    const Value major = b.mul(slice(even, 0, 0, pairs, 2), static_cast<double>(length));
    ranks = ranks_in_rows(b, b.add(major, slice(even, 0, 1, pairs, 2)));
  }
  return pick(ranks, 0, 0);
}

Value ascending_order(Builder& b, const Value& list) {
  return sorted_positions(b, list, 0, list.count(), Direction::ascending);
}

Values unique(Builder& b, const Call& call) {
  const std::optional<std::int64_t> given = call.find<std::int64_t>("axis");
  const Value x = given ? call.input(0) : b.reshape(call.input(0), {call.input(0).count()});
  const std::int64_t axis = given.value_or(0);
  const std::int64_t length = x.size(axis);
  if (length == 0) {
    const Value none = b.filled({0}, 0, DataType::int64);
    return {x, none, none, none};
  }
  Value groups = ranks_of_columns(b, b.reshape(move_axis(x, axis, -1), {x.count() / length, length}));
  const Value zeros = b.filled({b.integer(reduce(b, Reduction::maximum, groups, {0})) + 1}, 0, DataType::int32);
  // Of several writes to one place the last counts, so backwards it is the first.
  Value firsts = scatter(b, zeros, reversed(groups, 0), reversed(b.iota(length, DataType::int32), 0), 0);
  if (!call.flag("sorted", true)) {
    const Value order = ascending_order(b, firsts);
    firsts = gather(b, firsts, order, 0);
    groups = gather(b, ascending_order(b, order), groups, 0);
  }
  const Value counts = scatter(b, zeros, groups, b.filled({length}, 1, DataType::int32), 0, Function::add);
  return {gather(b, x, firsts, axis), b.cast(firsts, DataType::int64), b.cast(groups, DataType::int64),
          b.cast(counts, DataType::int64)};
}

}  // namespace

void add_unique_rules(Rules& rules) { rules.add("Unique", unique, 11); }

}  // namespace hekla
