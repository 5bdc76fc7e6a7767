#include "ops/sample/taps.hpp"

#include <cmath>

#include "backend/execution/host_tensor.hpp"
#include "ops/gather/gather.hpp"
#include "ops/reduce/reduce.hpp"

namespace hekla {

void check_table(const Shape& shape) {
  constexpr std::int64_t most = std::int64_t{1} << 27;
  if (element_count(shape) > most) fail("{} samples along one axis are more than {}", element_count(shape), most);
}

Value real_table(Builder& b, const Shape& shape, const std::vector<double>& values, DataType type) {
  return b.constant(make_tensor(type, shape, Reals(Reals::Map(values.data(), std::ssize(values)))));
}

Value gather_taps(Builder& b, const Value& x, std::int64_t axis, const Shape& sources, std::int64_t taps) {
  Shape shape = x.shape;
  shape[axis] = std::ssize(sources) / taps;
  shape.insert(shape.begin() + axis, taps);
  return b.reshape(gather(b, x, b.constant(sources, DataType::int32), axis), shape);
}

Value blend(Builder& b, const Value& taps, const Value& weights, std::int64_t axis) {
  const DataType type = weights.type == DataType::float64 ? weights.type : working_type(taps.type);
  const Value terms = b.select(b.equal(weights, 0.0), 0.0, b.mul(b.cast(taps, type), b.cast(weights, type)));
  return pick(reduce(b, Reduction::sum, terms, {axis}), axis, 0);
}

Value cast_blend(Builder& b, const Value& x, DataType type) {
  if (is_float(type)) return b.cast_as_asked(x, type);
  const bool negatives = is_signed_integer(type);
  const double limit = std::ldexp(1.0, static_cast<int>(8 * size_of(type)) - (negatives ? 1 : 0));
  // Casts to the wider integers saturate upwards by themselves.
  return b.cast(b.clamp(b.round(x), negatives ? -limit : 0.0, limit - 1), type);
}

}  // namespace hekla
