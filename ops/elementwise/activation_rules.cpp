#include <cmath>
#include <numbers>

#include "ops/builtin.hpp"
#include "ops/elementwise/activations.hpp"
#include "ops/rules.hpp"

namespace hekla {
namespace {

Value leaky(Builder& b, const Value& x, const Operand& slope) { return b.select(b.less(x, 0.0), b.mul(x, slope), x); }

Value prelu(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Value& slope = call.input(1);
  // Before opset 7, a list has a slope for each channel.
  const bool by_channel = call.version() < 7 && slope.rank() == 1 && slope.count() > 1 && x.rank() > 2;
  return leaky(b, x, by_channel ? along_axis(slope, x, 1) : slope);
}

Value elu(Builder& b, const Value& x, double alpha) {
  return b.select(b.less(x, 0.0), b.mul(b.apply(Function::expm1, {x}), alpha), x);
}

Value hard_sigmoid(Builder& b, const Value& x, double alpha, double beta) {
  return b.clamp(b.add(b.mul(x, alpha), beta), 0.0, 1.0);
}

Value celu(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const double alpha = call.real("alpha", 1);
  return b.add(b.max(x, 0.0), b.min(b.mul(b.apply(Function::expm1, {b.div(x, alpha)}), alpha), 0.0));
}

Value selu(Builder& b, const Call& call) {
  const bool rounded = call.version() < 6;
  return b.mul(elu(b, call.input(0), call.real("alpha", rounded ? 1.6732 : 1.67326319217681884765625)),
               call.real("gamma", rounded ? 1.0507 : 1.05070102214813232421875));
}

std::string_view gelu_approximation(const Call& call) { return call.choice("approximate", {"none", "tanh"}); }

Value gelu(Builder& b, const Call& call) { return gelu_of(b, call.input(0), gelu_approximation(call) == "tanh"); }

Value shrink(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const double bias = call.real("bias", 0);
  const double threshold = call.real("lambd", 0.5);
  // Rounding takes no integer across a threshold that is less than 2²⁴.
  const bool near = size_of(x.type) < 4 || std::abs(threshold) < 0x1p24;
  const Value real = is_float(x.type) ? x : b.cast(x, near ? DataType::float32 : DataType::float64);
  const Value terms = is_float(x.type) || bias == std::trunc(bias) ? x : b.cast(x, working_type(x.type));
  const Value above = b.select(b.less(threshold, real), b.sub(terms, bias), 0.0);
  return b.cast(b.select(b.less(real, -threshold), b.add(terms, bias), above), x.type);
}

Value softsign(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  return b.div(x, b.add(b.abs(x), 1.0));
}

Value swish(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  return b.mul(x, b.sigmoid(b.mul(x, call.real("alpha", 1))));
}

Value thresholded_relu(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  return b.select(b.less(call.real("alpha", 1), x), x, 0.0);
}

}  // namespace

Value gelu_of(Builder& b, const Value& x, bool by_tanh) {
  const double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Value curve = by_tanh ? b.tanh(b.mul(x, b.add(b.mul(b.mul(x, x), 0.044715 * slope), slope)))
                              : b.apply(Function::erf, {b.mul(x, std::numbers::sqrt2 / 2)});
  return b.mul(b.mul(x, 0.5), b.add(curve, 1.0));
}

void add_activation_rules(Rules& rules) {
  rules.add("Celu", celu);
  rules.add("Elu", [](Builder& b, const Call& call) { return elu(b, call.input(0), call.real("alpha", 1)); });
  rules.add("Gelu", gelu).checks(gelu_approximation);
  rules.add("HardSigmoid", [](Builder& b, const Call& call) {
    return hard_sigmoid(b, call.input(0), call.real("alpha", 0.2), call.real("beta", 0.5));
  });
  rules.add("HardSwish", [](Builder& b, const Call& call) {
    return b.mul(call.input(0), hard_sigmoid(b, call.input(0), 1.0 / 6, 0.5));
  });
  rules.add("LeakyRelu",
            [](Builder& b, const Call& call) { return leaky(b, call.input(0), call.real("alpha", 0.01)); });
  rules.add("PRelu", prelu);
  rules.add("Relu", [](Builder& b, const Call& call) { return b.max(call.input(0), 0.0); });
  rules.add("Selu", selu);
  rules.add("Shrink", shrink);
  rules.add("Sigmoid", [](Builder& b, const Call& call) { return b.sigmoid(call.input(0)); });
  rules.add("Softsign", softsign, 1);
  rules.add("Swish", swish);
  rules.add("ThresholdedRelu", thresholded_relu);
}

}  // namespace hekla
