#include "ops/rules.hpp"

#include "ops/builtin.hpp"
#include "ops/pool/pool.hpp"
#include "ops/pool/positions.hpp"
#include "ops/reduce/reduce.hpp"

namespace hekla {
namespace {

Window pool_window(const Call& call) { return window_of(call, call.input(0), call.require<Shape>("kernel_shape")); }

Value average_pool(Builder& b, const Call& call) {
  require_float(call.input(0));
  const Pooling kind = call.flag("count_include_pad") ? Pooling::mean_with_padding : Pooling::mean;
  return pool(b, kind, call.input(0), pool_window(call));
}

Values max_pool(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Window window = pool_window(call);
  if (!call.wants_output(1)) return {pool(b, Pooling::maximum, x, window)};
  const Widen exact(b);
  const Value maxima = pool(b, Pooling::maximum, x, window);
  return {maxima, positions_of_maxima(b, x, maxima, window, call.flag("storage_order"))};
}

/// The p-th root of the `sum` of the input's p-th powers.
Value lp_norm(Builder& b, const Call& call, const std::function<Value(const Value&)>& sum) {
  const Value& x = call.input(0);
  require_float(x);
  const auto p = static_cast<double>(call.integer("p", 2));
  if (p < 1) fail("p cannot be {}", p);
  const Value total = [&] {
    const Widen wide(b);
    return sum(b.apply(Function::pow, {b.abs(b.cast(x, DataType::float32)), p}));
  }();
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
  rules.add("GlobalLpPool", global_lp_pool, 2);
  rules.add("LpPool", lp_pool);
  rules.add("MaxPool", max_pool);
}

}  // namespace hekla
