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

Value real_table(Builder& b, const Shape& shape, const std::vector<double>& values) {
  const Widen exact(b);
  return b.constant(make_tensor(DataType::float32, shape, Reals(Reals::Map(values.data(), std::ssize(values)))));
}

Value gather_taps(Builder& b, const Value& x, std::int64_t axis, const Shape& sources, std::int64_t taps) {
  Shape shape = x.shape;
  shape[axis] = std::ssize(sources) / taps;
  shape.insert(shape.begin() + axis, taps);
  return b.reshape(gather(b, x, b.constant(sources, DataType::int32), axis), shape);
}

Value blend(Builder& b, const Value& taps, const Value& weights, std::int64_t axis) {
  const Value terms = [&] {
    const Widen exact(b);
    return b.select(b.equal(weights, 0.0), 0.0, b.mul(b.cast(taps, DataType::float32), weights));
  }();
  return pick(reduce(b, Reduction::sum, terms, {axis}), axis, 0);
}

Value cast_blend(Builder& b, const Value& x, DataType type) {
  if (is_float(type)) return b.cast(x, type);
  const Widen exact(b);
  const bool negatives = is_signed_integer(type);
  const float limit = std::ldexp(1.0F, static_cast<int>(8 * size_of(type)) - (negatives ? 1 : 0));
  return b.cast(b.clamp(b.round(x), negatives ? -limit : 0.0, std::floor(std::nextafter(limit, 0.0F))), type);
}

}  // namespace hekla
