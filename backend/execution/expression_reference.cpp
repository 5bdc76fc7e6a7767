#include "backend/execution/expression_reference.hpp"

#include <cmath>
#include <utility>

#include "backend/base/fail.hpp"
#include "backend/execution/host_tensor.hpp"

namespace hekla {
namespace {

Reals evaluate_reals(Function function, const Reals& a, const Reals& b) {
  const auto each = [&](double (*map)(double)) -> Reals { return a.unaryExpr(map); };
  const auto pairs = [&](double (*map)(double, double)) -> Reals { return a.binaryExpr(b, map); };
  switch (function) {
    case Function::neg: return -a;
    case Function::abs: return a.abs();
    case Function::floor: return each([](double x) { return std::floor(x); });
    case Function::round: return each([](double x) { return std::nearbyint(x); });
    case Function::sqrt: return each([](double x) { return std::sqrt(x); });
    case Function::exp: return each([](double x) { return std::exp(x); });
    case Function::log: return each([](double x) { return std::log(x); });
    case Function::sin: return each([](double x) { return std::sin(x); });
    case Function::cos: return each([](double x) { return std::cos(x); });
    case Function::atan: return each([](double x) { return std::atan(x); });
    case Function::tanh: return each([](double x) { return std::tanh(x); });
    case Function::erf: return each([](double x) { return std::erf(x); });
    case Function::expm1: return each([](double x) { return std::expm1(x); });
    case Function::log1p: return each([](double x) { return std::log1p(x); });
    case Function::sigmoid: return each([](double x) { return 1 / (1 + std::exp(-x)); });
    case Function::is_nan: return a.isNaN().cast<double>();
    case Function::add: return a + b;
    case Function::sub: return a - b;
    case Function::mul: return a * b;
    case Function::div: return a / b;
    case Function::rem: return pairs([](double x, double y) { return std::fmod(x, y); });
    case Function::pow: return pairs([](double x, double y) { return std::pow(x, y); });
    case Function::min: return pairs([](double x, double y) { return x < y || std::isnan(x) ? x : y; });
    case Function::max: return pairs([](double x, double y) { return x > y || std::isnan(x) ? x : y; });
    case Function::equal: return (a == b).cast<double>();
    case Function::less: return (a < b).cast<double>();
    case Function::less_equal: return (a <= b).cast<double>();
    default: fail("{} is not defined on floats", name_of(function));
  }
}

std::uint64_t power(std::uint64_t base, std::uint64_t exponent) {
  std::uint64_t result = 1;
  for (; exponent > 0; exponent >>= 1, base *= base) result *= (exponent & 1) != 0 ? base : 1;
  return result;
}

// On the bits, so that overflow wraps. `T` says whether they are signed.
template <class T>
std::uint64_t evaluate_bits(Function function, std::uint64_t a, std::uint64_t b) {
  const auto x = static_cast<T>(a);
  const auto y = static_cast<T>(b);
  const auto magnitude = [](T value) { return std::cmp_less(value, 0) ? -static_cast<std::uint64_t>(value) : value; };
  const auto quotient = [&]() -> std::uint64_t { return std::cmp_equal(y, -1) ? -a : x / y; };
  switch (function) {
    case Function::neg: return -a;
    case Function::abs: return magnitude(x);
    case Function::add: return a + b;
    case Function::sub: return a - b;
    case Function::mul: return a * b;
    case Function::div: return b == 0 ? 0 : quotient();
    case Function::rem: return b == 0 ? 0 : a - quotient() * b;
    case Function::pow: return std::cmp_less(y, 0) && magnitude(x) != 1 ? 0 : power(a, magnitude(y));
    case Function::min: return std::min(x, y);
    case Function::max: return std::max(x, y);
    case Function::equal: return a == b ? 1 : 0;
    case Function::less: return x < y ? 1 : 0;
    case Function::less_equal: return x <= y ? 1 : 0;
    case Function::bit_and: return a & b;
    case Function::bit_or: return a | b;
    case Function::bit_xor: return a ^ b;
    case Function::shift_left: return b < 64 ? a << b : 0;
    case Function::shift_right: return b < 64 ? x >> b : 0;
    default: fail("{} is not defined on integers", name_of(function));
  }
}

Tensor evaluate_call(const Term& term, std::span<const Tensor> values, const Shape& shape) {
  const Tensor& first = values[term.arguments.front()];
  const Tensor& last = values[term.arguments.back()];
  if (term.function == Function::cast) return convert(first, term.type);
  if (term.function == Function::quantize) {
    const auto [lowest, highest] = code_range(term.type);
    const Reals levels = evaluate_reals(Function::round, reals_of(first), {}) + reals_of(last);
    return make_tensor(term.type, shape, Reals((levels > lowest).select(levels.min(highest), lowest)));
  }
  if (term.function == Function::select) {
    const auto truths = (integers_of(first) != 0).eval();
    const Tensor& chosen = values[term.arguments[1]];
    if (is_float(term.type))
      return make_tensor(term.type, shape, Reals(truths.select(reals_of(chosen), reals_of(last))));
    return make_tensor(term.type, shape, Integers(truths.select(integers_of(chosen), integers_of(last))));
  }
  if (is_float(first.type())) {
    return make_tensor(term.type, shape, evaluate_reals(term.function, reals_of(first), reals_of(last)));
  }
  const auto evaluate = first.type() == DataType::uint64 ? evaluate_bits<std::uint64_t> : evaluate_bits<std::int64_t>;
  const Integers results = integers_of(first).binaryExpr(integers_of(last), [&](std::int64_t a, std::int64_t b) {
    return static_cast<std::int64_t>(evaluate(term.function, a, b));
  });
  return make_tensor(term.type, shape, results);
}

// Like the device, the reference does not round a rule's own numbers to half precision.
Tensor evaluate_literal(const Term& term, const Shape& shape) {
  const std::int64_t count = element_count(shape);
  if (!is_float(term.type)) return make_tensor(term.type, shape, Integers(Integers::Constant(count, term.integer)));
  const DataType type = term.type == DataType::float64 ? term.type : DataType::float32;
  return make_tensor(type, shape, Reals(Reals::Constant(count, term.real)));
}

}  // namespace

Tensor evaluate_expression(const Expression& expression, std::span<const Tensor> operands, const Shape& shape,
                           const Tensor& result) {
  std::vector<Tensor> values;
  for (const Term& term : expression.terms) {
    switch (term.function) {
      case Function::result: values.push_back(result); break;
      case Function::operand: values.push_back(operands[term.operand]); break;
      case Function::literal: values.push_back(evaluate_literal(term, shape)); break;
      default: values.push_back(evaluate_call(term, values, shape));
    }
  }
  return values.back();
}

}  // namespace hekla
