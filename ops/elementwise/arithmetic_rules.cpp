#include <limits>
#include <numbers>

#include "ops/builtin.hpp"
#include "ops/quantize/minifloats.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/rules.hpp"

namespace hekla {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

auto unary(Function function) {
  return [function](Builder& b, const Call& call) { return b.apply(function, {call.input(0)}); };
}

auto unary(Value (*formula)(Builder&, const Value&)) {
  return [formula](Builder& b, const Call& call) { return formula(b, call.input(0)); };
}

auto binary(Function function) {
  return [function](Builder& b, const Call& call) { return b.apply(function, {call.input(0), second_operand(call)}); };
}

auto swapped(Function function) {
  return [function](Builder& b, const Call& call) { return b.apply(function, {second_operand(call), call.input(0)}); };
}

auto variadic(Function function) {
  return [function](Builder& b, const Call& call) {
    Value y = call.input(0);
    for (const Value& x : call.inputs(1)) y = b.apply(function, {y, x});
    return y;
  };
}

Value mean(Builder& b, const Call& call) {
  const auto count = static_cast<double>(call.inputs().size());
  Value plain = b.div(variadic(Function::add)(b, call), count);
  if (!is_float(plain.type)) return plain;
  // Where the sum overflows, the mean need not.
  Value shares = b.div(call.input(0), count);
  for (const Value& x : call.inputs(1)) shares = b.add(shares, b.div(x, count));
  return b.select(b.less(b.abs(plain), infinity), plain, shares);
}

/// The exponent may have another type, and a narrow base must not round it.
Value real_power(Builder& b, const Value& base, const Value& exponent) {
  if (exponent.type == base.type) return b.apply(Function::pow, {base, exponent});
  const DataType type = working_type(base.type);
  Value y = b.cast(b.apply(Function::pow, {b.cast(base, type), b.cast_as_asked(exponent, type)}), base.type);
  if (is_float(exponent.type)) return y;
  // A large odd integer is even as a float.
  const Value odd = b.cast(b.apply(Function::bit_and, {exponent, 1.0}), DataType::boolean);
  return b.select(b.both(odd, b.less(base, 0.0)), b.neg(b.abs(y)), y);
}

Value pow(Builder& b, const Call& call) {
  const Value& base = call.input(0);
  const Value exponent = second_operand(call);
  const std::optional<double> known = b.known_number(exponent);
  const Sizes shape = broadcast_shape(base.shape, exponent.shape);
  if (known == 2.0) return broadcast(b.mul(base, base), shape);
  if (known == 3.0) return broadcast(b.mul(b.mul(base, base), base), shape);
  if (is_float(base.type)) return real_power(b, base, exponent);
  const auto power_in = [&](DataType type) {
    return b.cast(b.apply(Function::pow, {b.cast(base, type), b.cast(exponent, type)}), base.type);
  };
  if (!is_float(exponent.type) || exponent.count() == 0) return power_in(base.type);
  const Value whole = b.equal(b.cast(b.cast(exponent, base.type), exponent.type), exponent);
  // Only fractional powers need doubles, which a device may lack.
  const Value least = reduce(b, Reduction::minimum, b.cast(whole, DataType::int32), axes_between(0, whole.rank()));
  if (b.integer(least) != 0) return power_in(base.type);
  return b.select(whole, power_in(base.type), power_in(DataType::float64));
}

Value mod(Builder& b, const Call& call) {
  const Value& divisor = call.input(1);
  Value rest = b.apply(Function::rem, {call.input(0), divisor});
  if (call.flag("fmod")) return rest;
  const Value signs_differ = b.apply(Function::bit_xor, {b.less(rest, 0.0), b.less(divisor, 0.0)});
  return b.select(b.both(signs_differ, b.negation(b.equal(rest, 0.0))), b.add(rest, divisor), rest);
}

Value clip(Builder& b, const Call& call) {
  Value y = call.input(0);
  if (const auto low = call.find<float>("min")) y = b.max(y, *low);
  if (const auto low = call.optional_input(1)) y = b.max(y, *low);
  if (const auto high = call.find<float>("max")) y = b.min(y, *high);
  if (const auto high = call.optional_input(2)) y = b.min(y, *high);
  return y;
}

Value is_inf(Builder& b, const Call& call) {
  const Value x = decode_minifloats(b, call.input(0));
  const auto is = [&](std::string_view attribute, double value) {
    return b.equal(x, call.flag(attribute, true) ? value : std::numeric_limits<double>::quiet_NaN());
  };
  return b.either(is("detect_positive", infinity), is("detect_negative", -infinity));
}

std::string_view shift_direction(const Call& call) { return call.choice("direction", {"LEFT", "RIGHT"}); }

Value bit_shift(Builder& b, const Call& call) {
  const bool left = shift_direction(call) == "LEFT";
  return binary(left ? Function::shift_left : Function::shift_right)(b, call);
}

Value sign(Builder& b, const Value& x) {
  // Floor sees a subnormal number, which a comparison may take for zero.
  const auto is_negative = [&](const Value& y) { return b.less(b.floor(y), 0.0); };
  if (is_float(x.type)) return b.select(is_negative(b.neg(x)), 1.0, b.select(is_negative(x), -1.0, x));
  return b.select(b.less(0.0, x), 1.0, b.select(b.less(x, 0.0), -1.0, x));
}

Value with_sign(Builder& b, const Value& size, const Value& x) { return b.select(b.less(x, 0.0), b.neg(size), size); }

Value log_one_plus(Builder& b, const Value& x) { return b.apply(Function::log1p, {x}); }

Value tan(Builder& b, const Value& x) { return b.div(b.apply(Function::sin, {x}), b.apply(Function::cos, {x})); }

Value asin(Builder& b, const Value& x) {
  return b.apply(Function::atan, {b.div(x, b.sqrt(b.mul(b.sub(1.0, x), b.add(x, 1.0))))});
}

Value acos(Builder& b, const Value& x) {
  return b.mul(b.apply(Function::atan, {b.sqrt(b.div(b.sub(1.0, x), b.add(x, 1.0)))}), 2.0);
}

Value cosh(Builder& b, const Value& x) {
  return b.add(b.exp(b.sub(x, std::numbers::ln2)), b.exp(b.sub(-std::numbers::ln2, x)));
}

Value sinh(Builder& b, const Value& x) { return b.mul(b.tanh(x), cosh(b, x)); }

/// log(x + sqrt(x² + one)) for a large x, whose square could overflow: asinh if `one` is 1, and acosh if it is -1.
Value inverse_hyperbolic_of_large(Builder& b, const Value& x, double one) {
  const Value inverse = b.div(1.0, x);
  return b.add(b.log(x), log_one_plus(b, b.sqrt(b.add(b.mul(b.mul(inverse, inverse), one), 1.0))));
}

Value asinh(Builder& b, const Value& x) {
  const Value size = b.abs(x);
  const Value square = b.mul(x, x);
  const Value near = log_one_plus(b, b.add(size, b.div(square, b.add(b.sqrt(b.add(square, 1.0)), 1.0))));
  return with_sign(b, b.select(b.less(size, 2.0), near, inverse_hyperbolic_of_large(b, size, 1)), x);
}

Value acosh(Builder& b, const Value& x) {
  const Value above = b.sub(x, 1.0);
  const Value near = log_one_plus(b, b.add(above, b.mul(b.sqrt(above), b.sqrt(b.add(x, 1.0)))));
  return b.select(b.less(x, 2.0), near, inverse_hyperbolic_of_large(b, x, -1));
}

Value atanh(Builder& b, const Value& x) {
  const Value size = b.abs(x);
  const Value ratio = b.div(b.mul(size, 2.0), b.sub(1.0, size));
  const Value angle = b.mul(log_one_plus(b, ratio), 0.5);
  return b.select(b.less_equal(size, 1.0), with_sign(b, angle, x), std::numeric_limits<double>::quiet_NaN());
}

Value softplus(Builder& b, const Value& x) { return b.add(b.max(x, 0.0), log_one_plus(b, b.exp(b.neg(b.abs(x))))); }

}  // namespace

void add_arithmetic_rules(Rules& rules) {
  rules.add("Abs", unary(Function::abs));
  rules.add("Acos", unary(acos));
  rules.add("Acosh", unary(acosh));
  rules.add("Add", binary(Function::add));
  rules.add("And", binary(Function::bit_and));
  rules.add("Asin", unary(asin));
  rules.add("Asinh", unary(asinh));
  rules.add("Atan", unary(Function::atan));
  rules.add("Atanh", unary(atanh));
  rules.add("BitShift", bit_shift).checks(shift_direction);
  rules.add("BitwiseAnd", binary(Function::bit_and));
  rules.add("BitwiseNot", unary([](Builder& b, const Value& x) { return b.apply(Function::bit_xor, {x, -1.0}); }));
  rules.add("BitwiseOr", binary(Function::bit_or));
  rules.add("BitwiseXor", binary(Function::bit_xor));
  rules.add("Ceil", unary([](Builder& b, const Value& x) { return b.neg(b.floor(b.neg(x))); }));
  rules.add("Clip", clip);
  rules.add("Cos", unary(Function::cos));
  rules.add("Cosh", unary(cosh));
  rules.add("Div", binary(Function::div));
  rules.add("Equal", binary(Function::equal));
  rules.add("Erf", unary(Function::erf));
  rules.add("Exp", unary(Function::exp));
  rules.add("Floor", unary(Function::floor));
  rules.add("Greater", swapped(Function::less));
  rules.add("GreaterOrEqual", swapped(Function::less_equal));
  rules.add("IsInf", is_inf);
  rules.add("IsNaN",
            unary([](Builder& b, const Value& x) { return b.apply(Function::is_nan, {decode_minifloats(b, x)}); }));
  rules.add("Less", binary(Function::less));
  rules.add("LessOrEqual", binary(Function::less_equal));
  rules.add("Log", unary(Function::log));
  rules.add("Max", variadic(Function::max));
  rules.add("Mean", mean);
  rules.add("Min", variadic(Function::min));
  rules.add("Mish", unary([](Builder& b, const Value& x) { return b.mul(x, b.tanh(softplus(b, x))); }));
  rules.add("Mod", mod);
  rules.add("Mul", binary(Function::mul));
  rules.add("Neg", unary(Function::neg));
  rules.add("Not", unary([](Builder& b, const Value& x) { return b.negation(x); }));
  rules.add("Or", binary(Function::bit_or));
  rules.add("Pow", pow);
  rules.add("Reciprocal", unary([](Builder& b, const Value& x) { return b.div(1.0, x); }));
  rules.add("Round", unary(Function::round));
  rules.add("Sign", unary(sign));
  rules.add("Sin", unary(Function::sin));
  rules.add("Sinh", unary(sinh));
  rules.add("Softplus", unary(softplus));
  rules.add("Sqrt", unary(Function::sqrt));
  rules.add("Sub", binary(Function::sub));
  rules.add("Sum", variadic(Function::add));
  rules.add("Tan", unary(tan));
  rules.add("Tanh", unary(Function::tanh));
  rules.add("Where",
            [](Builder& b, const Call& call) { return b.select(call.input(0), call.input(1), call.input(2)); });
  rules.add("Xor", binary(Function::bit_xor));
}

}  // namespace hekla
