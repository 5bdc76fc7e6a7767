#include "ops/rules.hpp"

#include "ops/builtin.hpp"
#include "ops/pool/pool.hpp"

namespace hekla {
namespace {

Window pool_window(const Call& call) { return window_of(call, call.input(0), call.require<Shape>("kernel_shape")); }

Value average_pool(Builder& b, const Call& call) {
  require_float(call.input(0));
  const Pooling kind = call.flag("count_include_pad") ? Pooling::mean_with_padding : Pooling::mean;
  return pool(b, kind, call.input(0), pool_window(call));
}

Value max_pool(Builder& b, const Call& call) { return pool(b, Pooling::maximum, call.input(0), pool_window(call)); }

}  // namespace

void add_pool_rules(Rules& rules) {
  rules.add("AveragePool", average_pool);
  rules.add("MaxPool", max_pool);
}

}  // namespace hekla
