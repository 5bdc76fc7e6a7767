#include "ops/rules.hpp"

#include <algorithm>

#include "ops/builtin.hpp"
#include "ops/gather/indexing.hpp"
#include "ops/pool/pool.hpp"
#include "ops/pool/positions.hpp"
#include "ops/quantize/bytes.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/scatter/scatter.hpp"

namespace hekla {
namespace {

/// Where a window is wider than its padded input by up to a stride, the formula for a pool's output gives an empty
/// axis. So this takes the window of an input that is one stride longer, and then its last step away.
Window pool_window(const Call& call) {
  const Value& x = call.input(0);
  const auto size = call.require<Shape>("kernel_shape");
  const Shape strides = call.integers("strides", Shape(size.size(), 1));
  Value longer = x;
  for (std::size_t axis = 0; axis < strides.size() && axis + 2 < x.shape.size(); ++axis) {
    longer.shape[axis + 2] += std::clamp<std::int64_t>(strides[axis], 0, INT32_MAX);
  }
  try {
    Window window = window_of(call, longer, size);
    std::copy(x.shape.begin() + 2, x.shape.end(), window.input.begin());
    for (std::int64_t& steps : window.output) --steps;
    return window;
  } catch (const Error&) {
    // This fails too, and names the true shape.
    return window_of(call, x, size);
  }
}

Value average_pool(Builder& b, const Call& call) {
  require_float(call.input(0));
  const Pooling kind = call.flag("count_include_pad") ? Pooling::mean_with_padding : Pooling::mean;
  return pool(b, kind, call.input(0), pool_window(call));
}

Values max_pool(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Window window = pool_window(call);
  if (!call.wants_output(1)) return {max_pool_through_codes(b, x, window)};
  const Value maxima = pool(b, Pooling::maximum, x, window);
  return {maxima, positions_of_maxima(b, x, maxima, window, call.flag("storage_order"))};
}

Value max_unpool(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Value& indices = call.input(1);
  if (indices.shape != x.shape) fail("the indices have shape {}, not {}", to_string(indices.shape), to_string(x.shape));
  Shape shape = transposed_window_of(call, x, call.require<Shape>("kernel_shape")).output;
  shape.insert(shape.begin(), {x.size(0), x.size(1)});
  // ONNX's reference counts indices in the shape that the attributes imply, and ONNX Runtime in the given one.
  if (const std::optional<Value> given = call.optional_input(2); given && b.integers(*given) != shape) {
    fail("with the output shape {} in place of {}, ONNX leaves open what the indices mean",
         to_string(b.integers(*given)), to_string(shape));
  }
  const std::int64_t count = element_count(shape);
  const Value places = checked_indices(b, forbid_negative(b, b.reshape(indices, {x.count()}), count), count);
  return b.reshape(scatter(b, b.filled({count}, 0, x.type), places, b.reshape(x, {x.count()}), 0), shape);
}

double lp_power(const Call& call) {
  const std::int64_t p = call.integer("p", 2);
  if (p < 1) fail("p cannot be {}", p);
  return static_cast<double>(p);
}

/// The p-th root of the `sum` of the input's p-th powers.
Value lp_norm(Builder& b, const Call& call, const std::function<Value(const Value&)>& sum) {
  const Value& x = call.input(0);
  require_float(x);
  const double p = lp_power(call);
  const Value total = sum(b.apply(Function::pow, {b.abs(b.cast(x, working_type(x.type))), p}));
  return b.cast(p == 2 ? b.sqrt(total) : b.apply(Function::pow, {total, 1 / p}), x.type);
}

Value lp_pool(Builder& b, const Call& call) {
  return lp_norm(b, call, [&](const Value& powers) { return sum_pool(b, powers, pool_window(call)); });
}

Value global_lp_pool(Builder& b, const Call& call) {
  return lp_norm(
      b, call, [&](const Value& powers) { return reduce(b, Reduction::sum, powers, axes_between(2, powers.rank())); });
}

}  // namespace

void add_pool_rules(Rules& rules) {
  rules.add("AveragePool", average_pool);
  rules.add("GlobalLpPool", global_lp_pool, 2).checks(lp_power);
  rules.add("LpPool", lp_pool, 2).checks(lp_power);
  rules.add("MaxPool", max_pool);
  rules.add("MaxUnpool", max_unpool, 9);
}

}  // namespace hekla
