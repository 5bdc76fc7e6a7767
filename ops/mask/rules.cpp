#include "ops/rules.hpp"

#include "backend/graph/graph_limits.hpp"
#include "ops/builtin.hpp"
#include "ops/gather/indexing.hpp"
#include "ops/reduce/reduce.hpp"

namespace hekla {
namespace {

/// For each element of the matrices in `x`, how many diagonals it lies above the one numbered by the int64 `k`.
Value height_above(Builder& b, const Value& x, const Value& k) {
  const Value near = b.clamp(k, b.number(-x.size(-2), k.type), b.number(x.size(-1), k.type));
  return b.sub(positions_along(b, x, -1), b.add(positions_along(b, x, -2), b.cast(near, DataType::int32)));
}

Value trilu(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const std::optional<Value> k = call.optional_input(1);
  const Value height = height_above(b, x, k ? b.reshape(*k, {}) : b.filled({}, 0, DataType::int64));
  return b.select(call.flag("upper", true) ? b.less_equal(0.0, height) : b.less_equal(height, 0.0), x, 0.0);
}

Value eye_like(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  if (x.rank() != 2) fail("a matrix is expected, not a tensor of shape {}", to_string(x.shape));
  const Value height = height_above(b, x, b.constant(Shape{call.integer("k", 0)}));
  return b.cast(b.equal(height, 0.0), call.type("dtype", x.type));
}

Value one_hot(Builder& b, const Call& call) {
  const Value& given = call.input(0);
  const std::int64_t depth = b.integer(call.input(1));
  if (depth < 0 || depth > max_elements) fail("the depth cannot be {}", depth);
  const Value& values = call.input(2);
  if (values.shape != Shape{2}) fail("two values are expected, not a tensor of shape {}", to_string(values.shape));
  const std::int64_t axis = normal_axis(call.integer("axis", -1), given.rank() + 1);

  Value indices = unsqueeze(given.type == DataType::int32 ? given : b.cast(given, DataType::int64), axis);
  if (call.version() >= 11 && given.type != DataType::uint64) {
    indices = b.select(b.less(indices, 0.0), b.add(indices, static_cast<double>(depth)), indices);
  }
  Sizes shape = indices.shape;
  shape[axis] = depth;
  const Value classes = b.cast(positions_along(b, broadcast(indices, shape), axis), indices.type);
  return b.select(b.equal(indices, classes), pick(values, 0, 1), pick(values, 0, 0));
}

Value hardmax(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const bool flattens = call.version() < 13;
  const std::int64_t axis = x.axis(call.integer("axis", flattens ? 1 : -1));
  if (x.count() == 0) return x;
  Sizes shape = x.shape;
  if (flattens) {
    shape.resize(axis + 1);
    shape[axis] = x.count(axis, x.rank());
  }
  const Value rows = b.reshape(x, shape);
  const Value best = b.cast(position_of(b, Reduction::maximum, rows, axis), DataType::int32);
  return b.reshape(b.cast(b.equal(positions_along(b, rows, axis), best), x.type), x.shape);
}

}  // namespace

void add_mask_rules(Rules& rules) {
  rules.add("EyeLike", eye_like, 9).checks(element_type("dtype"));
  rules.add("Hardmax", hardmax);
  rules.add("OneHot", one_hot, 9);
  rules.add("Trilu", trilu, 14);
}

}  // namespace hekla
