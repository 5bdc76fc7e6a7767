// The functions of backend/execution/expression.hpp, defined wherever GLSL leaves its own undefined or inexact.

#define apply_select(condition, a, b) ((condition) != 0 ? (a) : (b))
#define apply_is_nan(x) int(isnan(x))
#define apply_equal(a, b) int((a) == (b))
#define apply_less(a, b) int(is_less(a, b))

// Division truncates, and division by zero gives zero. GLSL leaves % of negative numbers undefined.
#define INTEGER_FUNCTIONS(T, bits)                                                                          \
  T apply_abs(T x) { return is_less(x, NUMBER(T, 0)) ? apply_neg(x) : x; }                                  \
  T apply_min(T a, T b) { return is_less(b, a) ? b : a; }                                                   \
  T apply_max(T a, T b) { return is_less(a, b) ? b : a; }                                                   \
  T apply_div(T a, T b) {                                                                                   \
    return !is_set(b) ? b : is_less(b, NUMBER(T, 0)) && b == NUMBER(T, -1) ? apply_neg(a) : quotient(a, b); \
  }                                                                                                         \
  T apply_rem(T a, T b) { return !is_set(b) ? b : apply_sub(a, apply_mul(apply_div(a, b), b)); }            \
  bool is_shift(T b) { return !is_less(b, NUMBER(T, 0)) && is_less(b, NUMBER(T, bits)); }                   \
  T apply_shift_left(T a, T b) { return is_shift(b) ? shifted_left(a, NUMBER(uint, b)) : NUMBER(T, 0); }    \
  T apply_shift_right(T a, T b) { return is_shift(b) ? shifted_right(a, NUMBER(uint, b)) : NUMBER(T, 0); }  \
  T apply_pow(T base, T exponent) {                                                                         \
    const T zero = NUMBER(T, 0);                                                                            \
    T power = NUMBER(T, 1);                                                                                 \
    if (is_less(exponent, zero) && apply_abs(base) != power) return zero;                                   \
    for (T left = apply_abs(exponent); is_less(zero, left); left = shifted_right(left, 1u)) {               \
      if ((NUMBER(uint, left) & 1u) != 0) power = apply_mul(power, base);                                   \
      base = apply_mul(base, base);                                                                         \
    }                                                                                                       \
    return power;                                                                                           \
  }
INTEGER_FUNCTIONS(int, 32)
INTEGER_FUNCTIONS(uint, 32)
#if INT64 || PAIRED_INT64
INTEGER_FUNCTIONS(int64_t, 64)
INTEGER_FUNCTIONS(uint64_t, 64)
#endif

const float pi = 3.14159265358979, ln2 = 0.69314718056;

// A device may take a subnormal number for zero. Where that would change a result by more than the number, these look
// at its bits.
bool has_sign(float x) { return floatBitsToInt(x) < 0; }
uint size_bits(float x) { return floatBitsToUint(x) & 0x7FFFFFFFu; }
bool is_subnormal(float x) { return size_bits(x) - 1 < 0x7FFFFFu; }

// The size of x is mantissa * 2^(exponent - 150).
uint mantissa_of(float x, out int exponent) {
  exponent = int(max(size_bits(x) >> 23, 1u));
  return size_bits(x) - uint((exponent - 1) << 23);
}

float apply_floor(float x) { return is_subnormal(x) && has_sign(x) ? -1 : floor(x); }
float apply_round(float x) { return nearest_whole(x); }
float apply_abs(float x) { return abs(x); }
float apply_min(float a, float b) { return a < b || isnan(a) ? a : b; }
float apply_max(float a, float b) { return a > b || isnan(a) ? a : b; }
float with_sign(float size, float x) { return x < 0 ? -size : size; }

float apply_sqrt(float x) {
  if (has_sign(x) && size_bits(x) != 0) return NOT_A_NUMBER;
  return is_subnormal(x) ? sqrt(float(2 * size_bits(x))) * 2.6469779601696886e-23 : sqrt(x);
}

// Vulkan's division is undefined for a divisor past 2^126, whose reciprocal is subnormal.
float apply_div(float a, float b) {
  const float scale = abs(b) > 8.5e37 ? 0.25 : 1;
  return exact_quotient(a, b * scale) * scale;
}

// NMin and NMax, which pass over a NaN.
spirv_instruction(set = "GLSL.std.450", id = 79) float least_number(float a, float b);
spirv_instruction(set = "GLSL.std.450", id = 80) float greatest_number(float a, float b);

// Conversions are slow. Added to 1.5 * 2^23, a small number is rounded to the nearest even, and stands in the low bits.
int apply_quantize(float steps, int zero_point, int lowest, int highest) {
  const float held = least_number(greatest_number(steps, lowest - zero_point), highest - zero_point);
  precise const float raised = held + 12582912.0;
  return floatBitsToInt(raised) - (0x4B400000 - zero_point);
}

// Exact: long division of the mantissas, a byte at a time, which is one step for a small quotient.
float apply_rem(float a, float b) {
  if (isnan(b) || size_bits(b) == 0 || !(abs(a) < INFINITY)) return NOT_A_NUMBER;
  if (size_bits(a) < size_bits(b)) return a;
  int from, to;
  const uint divisor = mantissa_of(b, to);
  uint rest = mantissa_of(a, from);
  do {
    rest = (rest << min(from - to, 8)) % divisor;
    from -= 8;
  } while (from > to);
  const int shift = min(23 - findMSB(rest), to - 1);
  const uint size = rest == 0 ? 0 : uint((to - 1 - shift) << 23) + (rest << shift);
  return uintBitsToFloat(floatBitsToUint(a) & 0x80000000u | size);
}

float apply_exp(float x) { return exp(x); }
float apply_sigmoid(float x) { return 1 / (1 + exp(-x)); }

float apply_expm1(float x) {
  const float near = x + x * x * (1. / 2 + x * (1. / 6 + x * (1. / 24 + x * (1. / 120 + x * (1. / 720)))));
  return abs(x) < 0.25 ? near : exp(x) - 1;
}

// log(1 + d) for d from -0.3 to 0.42, where GLSL bounds only the absolute error: the series of 2 atanh(d / (2 + d)).
float log_near_one(float d) {
  const float t = d / (2 + d), s = t * t;
  return d - t * (d - s * (2. / 3 + s * (2. / 5 + s * (2. / 7 + s * (2. / 9)))));
}

// Of the size of x: a power of two, and the natural logarithm of the rest.
vec2 log_parts(float x) {
  if (size_bits(x) == 0 || !(abs(x) < INFINITY)) return vec2(size_bits(x) == 0 ? -INFINITY : abs(x), 0);
  const uint bits = is_subnormal(x) ? floatBitsToUint(float(size_bits(x))) : size_bits(x);
  const int exponent = (int(bits) - floatBitsToInt(0.70710678)) >> 23;
  const float rest = uintBitsToFloat(bits - uint(exponent << 23));
  return vec2(exponent - (is_subnormal(x) ? 149 : 0), log_near_one(rest - 1));
}

float apply_log(float x) {
  const vec2 parts = log_parts(x);
  return has_sign(x) && size_bits(x) != 0 ? NOT_A_NUMBER : parts.x * ln2 + parts.y;
}

float apply_log1p(float x) {
  if (x > -0.3 && x < 0.42) return log_near_one(x);
  return x > -1 && x < INFINITY ? log(1 + x) : x == -1 ? -INFINITY : x > 0 ? x : NOT_A_NUMBER;
}

float apply_pow(float base, float exponent) {
  const bool whole = exponent == floor(exponent);
  // Squaring is exact where the result is, which matters when it is cast to an integer.
  if (whole && abs(exponent) < 24) {
    float power = 1, square = base;
    for (uint left = uint(abs(exponent)); left > 0; left >>= 1, square *= square) {
      if ((left & 1) != 0) power *= square;
    }
    if (exponent >= 0) return power;
    if (abs(power) > 1e-37 && abs(power) < 1e37) return 1 / power;
  }
  if (base == 1) return 1;
  const bool negative = has_sign(base) && size_bits(base) != 0 && !isinf(base);
  if (isnan(base) || isnan(exponent) || (negative && !whole)) return NOT_A_NUMBER;
  const vec2 parts = log_parts(base);
  const float size = base == -1 ? 1 : exp2(exponent * (parts.x + parts.y * (1 / ln2)));
  return whole && has_sign(base) && floor(exponent * 0.5) != exponent * 0.5 ? -size : size;
}

// The word that starts `skipped` bits into the first of two.
uint bits_across(uint first, uint second, uint skipped) { return first << skipped | second >> 1 >> (31 - skipped); }

// Payne-Hanek reduction: what is left of a finite size above 0.5 after the nearest number of quarter turns. Only 96
// bits of 1 / pi count, since those before them give whole turns.
float far_angle(float size, out uint quarters) {
  const uint inverse_pi[] = {0u,          0x517CC1B7u, 0x27220A94u, 0xFE13ABE8u,
                             0xFA9A6EE0u, 0x6DB14ACCu, 0x9E21C820u, 0xFF28B1D5u};
  int exponent;
  const uint mantissa = mantissa_of(size, exponent), first = exponent - 150 + 31;
  uvec3 window, high, low;
  EACH(word, 3)
  window[word] = bits_across(inverse_pi[first / 32 + word], inverse_pi[first / 32 + word + 1], first % 32);
  umulExtended(window, uvec3(mantissa), high, low);
  const uint second = low.y + high.z, leading = low.x + high.y + uint(second < low.y);
  quarters = (leading + 0x20000000u) >> 30;
  const float rest = float(int(bits_across(leading, second, 2))) + float(second << 2) * (1 / 4294967296.0);
  return rest * (pi / 2 / 4294967296.0);
}

// The sine of a size and `more` quarter turns. Cody-Waite reduction takes pi / 2 off in three parts, whose products are
// exact below 8192. It does not serve past that, nor where nearly all bits cancel.
float turned_sine(float size, uint more) {
  const float turns = roundEven(size * (2 / pi));
  precise float r = fma(-turns, 7.549789954891882e-8, fma(-turns, 4.837512969970703e-4, fma(-turns, 1.5703125, size)));
  uint quarters = uint(turns);
  if (!(size < 8192 && abs(r) >= turns * 1e-8)) r = size < INFINITY ? far_angle(size, quarters) : NOT_A_NUMBER;
  quarters += more;
  const float s = r * r;
  const float sine = r + r * s * (-1. / 6 + s * (1. / 120 + s * (-1. / 5040 + s * (1. / 362880))));
  const float cosine = 1 + s * (-1. / 2 + s * (1. / 24 + s * (-1. / 720 + s * (1. / 40320))));
  const float y = (quarters & 1) == 0 ? sine : cosine;
  return (quarters & 2) == 0 ? y : -y;
}

float apply_sin(float x) { return with_sign(turned_sine(abs(x), 0), x); }
float apply_cos(float x) { return turned_sine(abs(x), 1); }

float apply_atan(float x) {
  // Two reductions bring the argument within tan(pi / 8), where seven terms of the series are enough.
  const bool steep = abs(x) > 1;
  const float slope = steep ? 1 / abs(x) : abs(x);
  const float t = slope / (1 + sqrt(1 + slope * slope));
  const float s = t * t;
  const float angle =
      2 * t * (1 + s * (-1. / 3 + s * (1. / 5 + s * (-1. / 7 + s * (1. / 9 + s * (-1. / 11 + s / 13))))));
  return abs(x) < 1e-4 ? x : with_sign(steep ? pi / 2 - angle : angle, x);
}

float apply_tanh(float x) {
  const float s = x * x;
  if (abs(x) < 0.25) return x + x * s * (-1. / 3 + s * (2. / 15 + s * (-17. / 315 + s * (62. / 2835))));
  const float decay = exp(-2 * abs(x));
  return with_sign((1 - decay) / (1 + decay), x);
}

// The series near zero, where the relative error counts; elsewhere formula 7.1.26 of Abramowitz and Stegun.
float apply_erf(float x) {
  const float s = x * x;
  const float near = 1.1283791671 * x * (1 + s * (-1. / 3 + s * (1. / 10 - s / 42)));
  const float t = 1 / (1 + 0.3275911 * abs(x));
  const float tail = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  return abs(x) < 0.25 ? near : with_sign(1 - tail * exp(-s), x);
}

// For a result that is only added to a large number, as in GELU, so that its absolute error alone counts. That is 2e-7.
float apply_offset_tanh(float x) { return 1 - 2 / (1 + exp(2 * x)); }

// The polynomial is a minimax fit of log2(erfc(a)) / a, weighted by erfc(a).
float apply_offset_erf(float x) {
  const float a = abs(x);
  const float high = -7.74573452e-4 + a * (-1.48948269e-3 + a * (4.45522605e-4 - a * 4.53607284e-5));
  const float all = -1.62790859 + a * (-0.918416396 + a * (-0.1484816 + a * (0.0282536406 + a * high)));
  return uintBitsToFloat(floatBitsToUint(1 - exp2(a * all)) | floatBitsToUint(x) & 0x80000000u);
}

// A quotient that may be an ulp or two off.
#define apply_rough_div(a, b) ((a) * (1 / (b)))

#if FLOAT64
#include "doubles.glsl"
#endif
