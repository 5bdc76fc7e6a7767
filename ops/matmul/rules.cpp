#include "ops/rules.hpp"

#include <cmath>

#include "ops/builtin.hpp"
#include "ops/matmul/matmul.hpp"
#include "ops/quantize/bytes.hpp"

namespace hekla {
namespace {

Value scaled(Builder& b, const Value& x, double factor) {
  if (factor == 1) return x;
  if (is_float(x.type) || factor == std::trunc(factor)) return b.mul(x, factor);
  return b.cast(b.mul(b.cast(x, working_type(x.type)), factor), x.type);
}

Value gemm(Builder& b, const Call& call) {
  const auto matrix = [&](std::size_t index, std::string_view transposed) {
    return permute(call.input(index), call.flag(transposed) ? Shape{1, 0} : Shape{0, 1});
  };
  Value y = scaled(b, matmul_through_codes(b, matrix(0, "transA"), matrix(1, "transB")), call.real("alpha", 1));
  const std::optional<Value> bias = call.optional_input(2);
  const double beta = call.real("beta", 1);
  return bias && beta != 0 ? b.add(y, broadcast(scaled(b, *bias, beta), y.shape)) : y;
}

Shape taps_of(const Value& weights) {
  if (weights.rank() < 3) fail("weights of shape {} have no taps", to_string(weights.shape));
  return {weights.shape.begin() + 2, weights.shape.end()};
}

Value with_bias(Builder& b, const Call& call, const Value& y) {
  const std::optional<Value> bias = call.optional_input(2);
  return bias ? b.add(y, along_axis(*bias, y, 1)) : y;
}

Value conv(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Value& weights = call.input(1);
  return with_bias(
      b, call, convolve_through_codes(b, x, weights, window_of(call, x, taps_of(weights)), call.integer("group", 1)));
}

Value conv_transpose(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Value& given = call.input(1);
  const Window window = transposed_window_of(call, x, taps_of(given));
  const std::int64_t groups = call.integer("group", 1);
  if (groups < 1 || given.size(0) % groups != 0) fail("{} channels do not make {} groups", given.size(0), groups);
  // The weights come as [channel, filter of the channel's group, tap…].
  Shape shape = given.shape;
  shape[0] = given.size(1) * groups;
  shape[1] = given.size(0) / groups;
  const Value grouped = b.reshape(given, {groups, shape[1], given.size(1), window.taps()});
  return with_bias(b, call, convolve(b, x, b.reshape(move_axis(grouped, 2, 1), shape), window, groups));
}

}  // namespace

void add_matmul_rules(Rules& rules) {
  rules.add("Conv", conv);
  rules.add("ConvTranspose", conv_transpose);
  rules.add("Gemm", gemm);
  rules.add("MatMul",
            [](Builder& b, const Call& call) { return matmul_through_codes(b, call.input(0), call.input(1)); });
}

}  // namespace hekla
