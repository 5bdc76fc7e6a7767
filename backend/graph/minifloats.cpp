#include "backend/graph/minifloats.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "backend/base/fail.hpp"

namespace hekla {
namespace {

constexpr auto minifloats = std::to_array<Minifloat>({
    {DataType::float8_e4m3fn, 3, 7, 0x80, 0x7E, 0x7F, 0x7F},
    {DataType::float8_e4m3fnuz, 3, 8, 0x80, 0x7F, 0x80, 0x80},
    {DataType::float8_e5m2, 2, 15, 0x80, 0x7B, 0x7E, 0x7C},
    {DataType::float8_e5m2fnuz, 2, 16, 0x80, 0x7F, 0x80, 0x80},
    {DataType::float8_e8m0fnu, 0, 127, 0, 0xFE, 0xFF, 0xFF},
    // It has no NaN, for which ONNX's tests expect a zero.
    {DataType::float4_e2m1fn, 1, 1, 0x8, 0x7, 0x0, 0x7},
});

}  // namespace

const Minifloat& Minifloat::of(DataType type) {
  const auto* const found = std::ranges::find(minifloats, type, &Minifloat::type);
  if (found == minifloats.end()) fail("{} is not a float of 8 or 4 bits", name_of(type));
  return *found;
}

double Minifloat::value_of(std::int64_t code) const {
  const std::int64_t size = code & ~sign;
  const double signed_one = code == size ? 1 : -1;
  if (size > greatest || (code == sign && code == not_a_number)) {
    return size == overflow && overflow != not_a_number ? signed_one * std::numeric_limits<double>::infinity()
                                                        : std::numeric_limits<double>::quiet_NaN();
  }
  const std::int64_t exponent = std::max<std::int64_t>(size >> mantissa_bits, sign == 0 ? 0 : 1);
  const std::int64_t significand = size - (exponent - 1) * (1 << mantissa_bits);
  return std::ldexp(signed_one * static_cast<double>(significand), static_cast<int>(exponent - bias - mantissa_bits));
}

std::int64_t Minifloat::code_of(double value) const {
  if (std::isnan(value)) return not_a_number;
  std::int64_t size = 0;
  for (std::int64_t step = 128; step > 0; step /= 2) {
    if (size + step <= greatest && value_of(size + step) <= std::abs(value)) size += step;
  }
  if (std::isinf(value)) size = overflow;
  return std::signbit(value) && (size != 0 || not_a_number != sign) ? size | sign : size;
}

}  // namespace hekla
