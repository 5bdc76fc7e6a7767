#include "ops/quantize/minifloats.hpp"

#include <bit>
#include <cmath>

#include "backend/graph/minifloats.hpp"
#include "ops/bit_cast/bit_cast.hpp"
#include "ops/builtin.hpp"
#include "ops/gather/gather.hpp"
#include "ops/rules.hpp"

namespace hekla {
namespace {

// Of float32.
constexpr std::int64_t fraction_bits = 23;
constexpr double infinity_bits = 0x7F800000;

double power_of_two(std::int64_t exponent) { return std::ldexp(1.0, static_cast<int>(exponent)); }

Value shifted_down(Builder& b, const Value& x, std::int64_t bits) {
  return b.apply(Function::shift_right, {x, static_cast<double>(bits)});
}

std::string_view round_mode(const Call& call) { return call.choice("round_mode", {"up", "down", "nearest"}); }

/// The code of a power of two near the float whose bits, without the sign, are `size`.
Value exponent_code(Builder& b, const Call& call, const Minifloat& format, const Value& size) {
  // The least power is half of the least normal float, and so lies where the fraction's top bit is set.
  const double unit = power_of_two(fraction_bits);
  const Value spread = b.select(b.less(size, unit), b.sub(b.mul(b.max(size, unit / 2), 2.0), unit), size);
  const double carry = round_mode(call) == "up" ? unit - 1 : round_mode(call) == "nearest" ? unit / 2 : 0;
  const Value code = shifted_down(b, b.add(spread, carry), fraction_bits);
  if (call.flag("saturate", true)) return b.min(code, static_cast<double>(format.greatest));
  return b.select(b.less(size, unit / 2), static_cast<double>(format.overflow), code);
}

/// The code that is nearest to `x`, with ties to even and no sign, if exponents had no end.
Value nearest_code(Builder& b, const Minifloat& format, const Value& x, const Value& size) {
  const std::int64_t dropped = fraction_bits - format.mantissa_bits;
  const double least_normal = std::bit_cast<std::uint32_t>(static_cast<float>(power_of_two(1 - format.bias)));
  const Value odd = b.apply(Function::bit_and, {shifted_down(b, size, dropped), 1.0});
  const Value rebiased = b.sub(size, least_normal - power_of_two(fraction_bits) - (power_of_two(dropped - 1) - 1));
  const Value steps = b.round(b.mul(b.abs(x), power_of_two(format.bias - 1 + format.mantissa_bits)));
  return b.select(b.less(size, least_normal), b.cast(steps, DataType::uint32),
                  shifted_down(b, b.add(rebiased, odd), dropped));
}

Value signed_code(Builder& b, const Call& call, const Minifloat& format, const Value& x, const Value& size,
                  const Value& negative) {
  const auto overflow = static_cast<double>(format.overflow);
  const bool has_one_zero = format.not_a_number == format.sign;
  Value code = b.min(nearest_code(b, format, x, size),
                     call.flag("saturate", true) ? static_cast<double>(format.greatest) : overflow);
  if (has_one_zero && call.version() < 24) code = b.select(b.equal(size, infinity_bits), overflow, code);
  return b.select(has_one_zero ? b.both(negative, b.less(0.0, code)) : negative,
                  b.apply(Function::bit_or, {code, static_cast<double>(format.sign)}), code);
}

Value cast_rule(Builder& b, const Call& call, DataType type) {
  if (call.input(0).type == type) return call.input(0);
  const Value x = decode_minifloats(b, call.input(0));
  return is_minifloat(type) ? encode_minifloats(b, call, x, type) : b.cast_as_asked(x, type);
}

}  // namespace

Value decode_minifloats(Builder& b, const Value& x) {
  if (!is_minifloat(x.type)) return x;
  std::vector<float> values(std::size_t{1} << bits_of(x.type));
  for (std::int64_t code = 0; code < std::ssize(values); ++code)
    values[code] = static_cast<float>(Minifloat::of(x.type).value_of(code));
  const Value table = b.constant(Tensor::of(DataType::float32, {std::ssize(values)}, values));
  return gather(b, table, b.cast(x, DataType::int32), 0);
}

Value encode_minifloats(Builder& b, const Call& call, const Value& x, DataType type) {
  const Minifloat& format = Minifloat::of(type);
  const Value single = b.cast_as_asked(x, DataType::float32);
  const Value bits = bit_cast(b, single, DataType::uint32);
  const Value size = b.apply(Function::bit_and, {bits, power_of_two(31) - 1});
  const Value code = format.sign == 0 ? exponent_code(b, call, format, size)
                                      : signed_code(b, call, format, single, size, b.less(size, bits));
  return b.cast(b.select(b.less(infinity_bits, size), static_cast<double>(format.not_a_number), code), type);
}

void add_cast_rules(Rules& rules) {
  rules.add(
           "Cast", [](Builder& b, const Call& call) { return cast_rule(b, call, call.type("to")); }, 6)
      .checks(element_type("to"), round_mode);
  rules.add("CastLike", [](Builder& b, const Call& call) { return cast_rule(b, call, call.input(1).type); })
      .checks(round_mode);
}

}  // namespace hekla
