#include "ops/rules.hpp"

#include "ops/builtin.hpp"
#include "ops/gather/gather.hpp"
#include "ops/gather/indexing.hpp"
#include "ops/reduce/reduce.hpp"

namespace hekla {
namespace {

/// Gaussian elimination with partial pivoting, which takes a row and a column off all the matrices at each step.
Value determinant(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  require_float(x);
  if (x.rank() < 2 || x.size(-1) != x.size(-2)) fail("the shape {} is not of square matrices", to_string(x.shape));
  b.keep_node_in_fp32();
  const std::int64_t batch = x.count(0, x.rank() - 2);
  const DataType type = working_type(x.type);
  Value rest = b.reshape(b.cast(x, type), {batch, x.size(-1), x.size(-1)});
  Value product = b.filled({batch, 1, 1}, 1, type);
  for (std::int64_t size = x.size(-1); size > 0 && batch > 0; --size) {
    const Value best = b.cast(position_of(b, Reduction::maximum, b.abs(slice(rest, 2, 0, 1)), 1), DataType::int32);
    const Value row = gather_elements(b, rest, broadcast(best, {batch, 1, size}), 1);
    const Value pivot = slice(row, 2, 0, 1);
    product = b.mul(product, b.select(b.equal(best, 0.0), pivot, b.neg(pivot)));
    if (size == 1) break;
    const Value swapped = b.select(b.equal(positions_along(b, rest, 1), best), slice(rest, 1, 0, 1), rest);
    const Value others = slice(swapped, 1, 1, size - 1);
    // Under a pivot of zero the whole column is zero.
    const Value factors = b.div(slice(others, 2, 0, 1), b.select(b.equal(pivot, 0.0), 1.0, pivot));
    rest = b.sub(slice(others, 2, 1, size - 1), b.mul(factors, slice(row, 2, 1, size - 1)));
  }
  return b.reshape(b.cast(product, x.type), {x.shape.begin(), x.shape.end() - 2});
}

}  // namespace

void add_determinant_rules(Rules& rules) { rules.add("Det", determinant, 11); }

}  // namespace hekla
