#include "ops/rules.hpp"

#include "ops/builtin.hpp"
#include "ops/gather/indexing.hpp"
#include "ops/scatter/scatter.hpp"

namespace hekla {
namespace {

std::optional<Function> reduction_of(const Call& call) {
  const std::string_view name = call.choice("reduction", {"none", "add", "mul", "min", "max"});
  for (const Function function : {Function::add, Function::mul, Function::min, Function::max}) {
    if (name == name_of(function)) return function;
  }
  return std::nullopt;
}

Value scatter_elements(Builder& b, const Call& call) {
  const Value& data = call.input(0);
  const Value& indices = call.input(1);
  const std::int64_t axis = data.axis(call.integer("axis", 0));
  require_shape(call.input(2), "the updates", indices.shape);
  // Exporters expand one list of indices across the other axes. It is then checked and sorted only once.
  Sizes distinct = unbroadcast(indices).shape;
  distinct[indices.axis(axis)] = indices.shape[axis];
  const Value places = checked_indices(b, broadcast(unbroadcast(indices), distinct), data.shape[axis]);
  return scatter(b, data, places, call.input(2), axis, reduction_of(call));
}

Value scatter_nd(Builder& b, const Call& call) {
  const Value& data = call.input(0);
  const Value& tuples = call.input(1);
  const std::int64_t axes = tuples.size(-1);
  if (axes > data.rank()) fail("tuples of {} indices do not fit data of shape {}", axes, to_string(data.shape));
  const Value places = flat_indices(b, tuples, std::span(data.shape).first(axes));
  Sizes shape = places.shape;
  shape.insert(shape.end(), data.shape.begin() + axes, data.shape.end());
  require_shape(call.input(2), "the updates", shape);
  const Size inner = data.count(axes, data.rank());
  const Value y = scatter(b, b.reshape(data, {data.count(0, axes), inner}), b.reshape(places, {places.count(), 1}),
                          b.reshape(call.input(2), {places.count(), inner}), 0, reduction_of(call));
  return b.reshape(y, data.shape);
}

std::string_view cache_mode(const Call& call) { return call.choice("mode", {"linear", "circular"}); }

Value tensor_scatter(Builder& b, const Call& call) {
  const Value& cache = call.input(0);
  const Value& update = call.input(1);
  const std::int64_t axis = cache.axis(call.integer("axis", -2));
  if (axis == 0) fail("the sequence axis cannot be the batch axis");
  const Size capacity = cache.shape[axis];
  Sizes shape = cache.shape;
  shape[axis] = std::min(update.size(axis), capacity);
  require_shape(update, "the updates", shape);

  const std::optional<Value> given = call.optional_input(2);
  Value starts = given ? along_axis(*given, cache, 0) : b.filled({}, 0, DataType::int64);
  const auto wrap = [&](const Value& x) { return b.apply(Function::rem, {x, b.number(capacity, x.type)}); };
  const bool circular = cache_mode(call) == "circular";
  // A negative remainder counts from the end, which makes it the modulus.
  starts = circular ? wrap(starts) : forbid_negative(b, starts, capacity);
  const Value indices = b.add(starts, b.cast(positions_along(b, update, axis), starts.type));
  return scatter(b, cache, checked_indices(b, circular ? wrap(indices) : indices, capacity), update, axis);
}

}  // namespace

void add_scatter_rules(Rules& rules) {
  rules.add("Scatter", scatter_elements, 9).checks(reduction_of);
  rules.add("ScatterElements", scatter_elements, 11).checks(reduction_of);
  rules.add("ScatterND", scatter_nd, 11).checks(reduction_of);
  rules.add("TensorScatter", tensor_scatter, 24).checks(cache_mode);
}

}  // namespace hekla
