// The functions of backend/execution/expression.hpp, defined wherever GLSL leaves its own undefined or inexact.

#define apply_select(condition, a, b) ((condition) != 0 ? (a) : (b))
#define apply_floor floor
#define apply_round nearest_whole
#define apply_exp exp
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

const float pi = 3.14159265358979;

float apply_abs(float x) { return abs(x); }
float apply_min(float a, float b) { return a < b || isnan(a) ? a : b; }
float apply_max(float a, float b) { return a > b || isnan(a) ? a : b; }
float apply_sqrt(float x) { return x < 0 ? NOT_A_NUMBER : sqrt(x); }
float apply_log(float x) { return x < 0 ? NOT_A_NUMBER : x == 0 ? -INFINITY : log(x); }
float with_sign(float size, float x) { return x < 0 ? -size : size; }

float apply_div(float a, float b) { return exact_quotient(a, b); }

float apply_rem(float a, float b) {
  if (isinf(b)) return isinf(a) ? NOT_A_NUMBER : a;
  precise const float rest = fma(-trunc(apply_div(abs(a), abs(b))), abs(b), abs(a));
  return with_sign(rest < 0 ? rest + abs(b) : rest, a);
}

float apply_pow(float base, float exponent) {
  const bool whole = exponent == floor(exponent);
  // Squaring is exact where the result is, which matters when it is cast to an integer.
  if (whole && abs(exponent) < 64) {
    float power = 1;
    for (uint left = uint(abs(exponent)); left > 0; left >>= 1, base *= base) {
      if ((left & 1) != 0) power *= base;
    }
    return exponent < 0 ? 1 / power : power;
  }
  if (base < 0 && !whole && !isinf(base)) return NOT_A_NUMBER;
  const float size = abs(base) == 1 ? 1 : base == 0 ? exp2(exponent * -INFINITY) : exp2(exponent * log2(abs(base)));
  return whole && fract(exponent / 2) == 0.5 ? with_sign(size, base) : size;
}

// The sine of x - turns * pi, which is within a quarter turn, negated if `flip` is odd. Pi is taken off in three parts
// whose products are exact, and the rest is the Taylor series.
float reduced_sine(float x, float turns, float flip) {
  precise const float r =
      fma(-turns, 1.5099580252808664e-7, fma(-turns, 9.67502593994140625e-4, fma(-turns, 3.140625, x)));
  const float s = r * r;
  const float sine = r + r * s * (-1. / 6 + s * (1. / 120 + s * (-1. / 5040 + s * (1. / 362880 - s / 39916800))));
  return fract(flip / 2) == 0 ? sine : -sine;
}

float apply_sin(float x) {
  const float turns = roundEven(x / pi);
  return reduced_sine(x, turns, turns);
}

float apply_cos(float x) {
  const float turns = roundEven(x / pi + 0.5);
  return reduced_sine(x, turns - 0.5, turns);
}

float apply_atan(float x) {
  // Two reductions bring the argument within tan(pi / 8), where seven terms of the series are enough.
  const bool steep = abs(x) > 1;
  const float slope = steep ? 1 / abs(x) : abs(x);
  const float t = slope / (1 + sqrt(1 + slope * slope));
  const float s = t * t;
  const float angle =
      2 * t * (1 + s * (-1. / 3 + s * (1. / 5 + s * (-1. / 7 + s * (1. / 9 + s * (-1. / 11 + s / 13))))));
  return with_sign(steep ? pi / 2 - angle : angle, x);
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
