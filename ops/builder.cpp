#include "ops/builder.hpp"

#include <algorithm>
#include <numeric>

#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "backend/graph/graph_limits.hpp"

namespace hekla {
namespace {

Value single(const Value& x) {
  if (x.count() != 1) fail("one number is expected, not a tensor of shape {}", to_string(x.shape));
  return x;
}

}  // namespace

Value Builder::emit(std::shared_ptr<const Primitive> primitive, Values inputs, DataType type, const Sizes& shape) {
  Value y = program_.add_tensor(type, shape);
  program_.add({.primitive = std::move(primitive), .inputs = std::move(inputs), .outputs = Values(1, y)});
  return y;
}

Value Builder::filled(const Sizes& shape, double value, DataType type) {
  return broadcast(constant(make_tensor(type, {}, Reals(Reals::Constant(1, value)))), shape);
}

Value Builder::constant(const Shape& values, DataType type) {
  return constant(convert(Tensor::of(DataType::int64, {std::ssize(values)}, std::vector<std::int64_t>(values)), type));
}

Value Builder::iota(Size count, DataType type) {
  return slice(constant(axes_between(0, count.upper_bound()), type), 0, 0, std::max<Size>(count, 0));
}

Shape Builder::integers(const Value& x) {
  const Integers values = integers_of(value_of(x));
  return {values.begin(), values.end()};
}

std::vector<double> Builder::reals(const Value& x) {
  const Reals values = reals_of(value_of(x));
  return {values.begin(), values.end()};
}

std::int64_t Builder::integer(const Value& x) { return integers(single(x))[0]; }
double Builder::real(const Value& x) { return reals(single(x))[0]; }

bool Builder::is_known_number(const Value& x) const {
  const Slot& slot = program_.slot(x.tensor);
  return slot.is_folded() && slot.count <= small_constant && x.offset.is_fixed() && always_equal(distinct_count(x), 1);
}

bool Builder::is_one_size(const Value& x) const {
  return !program_.slot(x.tensor).sizes.empty() && x.offset.is_fixed() && always_equal(distinct_count(x), 1);
}

std::optional<double> Builder::known_number(const Value& x) {
  return is_known_number(x) ? std::optional(real(unbroadcast(x))) : std::nullopt;
}

DataType working_type(DataType type) {
  return bits_of(type) < 32 || type == DataType::float32 ? DataType::float32 : DataType::float64;
}

void require_float(const Value& x) {
  if (!is_float(x.type)) throw Error(formatted("floats are expected, not {}", name_of(x.type)), Cause::unsupported);
}

void require_shape(const Value& x, std::string_view name, const Sizes& shape) {
  if (x.shape != shape) fail("{} must have the shape {}, not {}", name, to_string(shape), to_string(x.shape));
}

Values split_along(const Value& x, std::int64_t axis, const Sizes& sizes) {
  Values parts;
  Size start;
  for (const Size size : sizes) {
    parts.push_back(slice(x, axis, start, size));
    start += size;
  }
  if (start != x.size(axis)) fail("the parts {} do not add up to {}", to_string(sizes), x.size(axis));
  return parts;
}

Shape axes_between(std::int64_t first, std::int64_t last) {
  check_value_limits(std::array{std::max<std::int64_t>(last - first, 0)});
  Shape axes(std::max<std::int64_t>(last - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

}  // namespace hekla
