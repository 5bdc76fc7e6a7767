#include "ops/gather/indexing.hpp"

#include <limits>

#include "ops/gather/gather.hpp"

namespace hekla {
namespace {

void require_addressable(Size size) {
  if (size > std::numeric_limits<std::int32_t>::max()) fail("{} positions are too many to index", size);
}

}  // namespace

Value positions_along(Builder& b, const Value& x, std::int64_t axis) {
  require_addressable(x.size(axis));
  return along_axis(b.iota(x.size(axis), DataType::int32), x, axis);
}

Value checked_indices(Builder& b, const Value& indices, Size size) {
  require_addressable(size);
  return gather(b, b.iota(size, DataType::int32), indices, 0);
}

Value flat_indices(Builder& b, const Value& tuples, std::span<const Size> sizes) {
  require_addressable(element_count(sizes));
  if (sizes.empty()) return b.filled({tuples.shape.begin(), tuples.shape.end() - 1}, 0, DataType::int32);
  Value flat = checked_indices(b, pick(tuples, -1, 0), sizes[0]);
  for (std::int64_t axis = 1; axis < std::ssize(sizes); ++axis) {
    const Value index = checked_indices(b, pick(tuples, -1, axis), sizes[axis]);
    flat = b.add(b.mul(flat, b.number(sizes[axis], DataType::int32)), index);
  }
  return flat;
}

Value forbid_negative(Builder& b, const Value& indices, Size size) {
  return b.select(b.less(indices, 0.0), b.number(size, indices.type), indices);
}

}  // namespace hekla
