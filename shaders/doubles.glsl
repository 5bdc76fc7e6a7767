// The functions of functions.glsl on doubles. GLSL has no transcendental ones, so each is a range reduction and a
// Taylor series, right to a few ulp. Speed comes second here.

const double half_pi = 1.5707963267948966LF;
// The first part has 32 bits, so its product with an exponent is exact.
const double ln2_high = 0.6931471803691238LF, ln2_low = 1.9082149292705877e-10LF;

double apply_abs(double x) { return abs(x); }
double apply_min(double a, double b) { return a < b || isnan(a) ? a : b; }
double apply_max(double a, double b) { return a > b || isnan(a) ? a : b; }

bool has_sign(double x) { return unpackDouble2x32(x).y >= 0x80000000u; }
double with_sign(double size, double x) { return has_sign(x) ? -size : size; }

bool is_odd(double whole) { return floor(whole * 0.5) != whole * 0.5; }

// By hand, since lavapipe's roundEven returns a double as it is.
double apply_round(double x) {
  const double below = floor(abs(x)), rest = abs(x) - below;
  return with_sign(rest > 0.5 || (rest == 0.5 && is_odd(below)) ? below + 1 : below, x);
}

// The size of x is mantissa * 2^(exponent - 1075), also where it is subnormal.
uint64_t mantissa_of(double x, out int exponent) {
  const uvec2 bits = unpackDouble2x32(x);
  const uint field = bits.y >> 20 & 0x7FFu;
  exponent = int(max(field, 1u));
  return packUint2x32(uvec2(bits.x, bits.y & 0xFFFFFu | (field == 0 ? 0 : 0x100000u)));
}

// x * 2^n, in two steps since 2^n need not be a double.
double scaled(double x, int n) {
  precise const double y =
      x * packDouble2x32(uvec2(0, (n / 2 + 1023) << 20)) * packDouble2x32(uvec2(0, (n - n / 2 + 1023) << 20));
  return y;
}

bool is_zero(double x) { return (unpackDouble2x32(x) & uvec2(~0u, 0x7FFFFFFFu)) == uvec2(0); }
bool is_below_zero(double x) { return has_sign(x) && !is_zero(x) && !isnan(x); }

double apply_floor(double x) { return is_below_zero(x) && x > -1 ? -1 : floor(x); }

double apply_sqrt(double x) {
  int exponent;
  const uint64_t mantissa = mantissa_of(x, exponent);
  return is_below_zero(x) ? NOT_A_NUMBER : exponent == 1 ? scaled(sqrt(double(mantissa)), -537) : sqrt(x);
}

// Knuth's two-sum and Dekker's two-product: the rounded result and its error. GLSL's fma need not be fused.
dvec2 exact_sum(double a, double b) {
  precise const double sum = a + b, part = sum - a, error = (a - (sum - part)) + (b - part);
  return dvec2(sum, error);
}

dvec2 exact_product(double a, double b) {
  precise const dvec2 both = dvec2(a, b), spread = both * 134217729.0LF;
  precise const dvec2 high = spread - (spread - both), low = both - high;
  precise const double product = a * b;
  precise const double error = high.x * high.y - product + high.x * low.y + low.x * high.y + low.x * low.y;
  return dvec2(product, error);
}

// A device may multiply by the reciprocal. One step mends that, unless its terms would underflow.
double apply_div(double a, double b) {
  const double scale = abs(b) > 1e300LF ? 0.25LF : 1;
  precise const double divisor = b * scale, rough = a / divisor;
  const dvec2 back = exact_product(rough, divisor);
  precise const double better = rough + (a - back.x - back.y) / divisor;
  return (abs(better) < INFINITY && min(abs(a), min(abs(b), abs(rough))) > 1e-280LF ? better : rough) * scale;
}

double apply_rem(double a, double b) {
  if (isnan(b) || is_zero(b) || !(abs(a) < INFINITY)) return NOT_A_NUMBER;
  if (abs(a) < abs(b)) return a;
  int from, to;
  const uint64_t divisor = mantissa_of(b, to);
  uint64_t rest = mantissa_of(a, from) % divisor;
  for (; from > to; from -= 11) rest = (rest << min(from - to, 11)) % divisor;
  return with_sign(scaled(double(rest), to - 1075), a);
}

// exp(r) - 1 - r, within ln(2) / 2.
double exp_tail(double r) {
  double sum = 1;
  [[unroll]] for (int k = 14; k > 2; --k)
    sum = 1 + r * sum * (1.0LF / k);
  return 0.5 * r * r * sum;
}

// Of the sum of both parts.
double exp_of_pair(dvec2 x) {
  if (!(abs(x.x) < 750)) return isnan(x.x) ? x.x : x.x < 0 ? 0 : INFINITY;
  const double n = floor(x.x * 1.4426950408889634LF + 0.5);
  precise const double high = x.x - n * ln2_high, low = x.y - n * ln2_low;
  const dvec2 r = exact_sum(high, low), leading = exact_sum(1.0LF, r.x);
  precise const double y = leading.x + (leading.y + r.y * leading.x + exp_tail(r.x));
  return scaled(y, int(n));
}

double apply_exp(double x) { return exp_of_pair(dvec2(x, 0)); }
double apply_expm1(double x) { return abs(x) < 0.34 ? x + exp_tail(x) : apply_exp(x) - 1; }
double apply_sigmoid(double x) { return 1 / (1 + apply_exp(-x)); }

// The logarithm of a finite x above zero as a sum of two parts, which a power needs.
// log(m) = 2 atanh((m - 1) / (m + 1)).
dvec2 log_as_pair(double x) {
  int exponent, more;
  const uint64_t mantissa = mantissa_of(double(mantissa_of(x, exponent)), more);
  double m = scaled(double(mantissa), -52);
  exponent += more - 1075 - 1023;
  if (m > 1.4142135623730951LF) {
    m *= 0.5;
    ++exponent;
  }
  const dvec2 below = exact_sum(m, 1.0LF);
  precise const double above = m - 1, s = above / below.x;
  const dvec2 back = exact_product(s, below.x);
  precise const double s_low = (above - back.x - back.y - s * below.y) / below.x;
  double sum = 0;
  [[unroll]] for (int k = 25; k > 1; k -= 2)
    sum = (sum + 1.0LF / k) * s * s;
  const dvec2 leading = exact_sum(exponent * ln2_high, 2 * s);
  return exact_sum(leading.x, leading.y + exponent * ln2_low + 2 * (s * sum + s_low * (1 + s * s)));
}

double apply_log(double x) {
  if (isnan(x) || x == INFINITY) return x;
  if (is_zero(x)) return -INFINITY;
  return has_sign(x) ? NOT_A_NUMBER : log_as_pair(x).x;
}

double apply_log1p(double x) {
  const dvec2 sum = exact_sum(1.0LF, x);
  return apply_log(sum.x) + (sum.x > 0 && sum.x < INFINITY ? sum.y / sum.x : 0);
}

double apply_pow(double base, double exponent) {
  if (exponent == 0 || base == 1) return 1;
  const bool whole = exponent == floor(exponent);
  if (isnan(base) || isnan(exponent) || (base < 0 && !whole && !isinf(base))) return NOT_A_NUMBER;
  double size = abs(base) == 1 ? 1 : abs(base) > 1 == exponent > 0 ? INFINITY : 0;
  if (base != 0 && !isinf(base) && abs(exponent) < 1e30) {
    const dvec2 logarithm = log_as_pair(abs(base));
    size = exp_of_pair(exact_product(exponent, logarithm.x) + dvec2(0, exponent * logarithm.y));
  }
  return whole && is_odd(exponent) ? with_sign(size, base) : size;
}

// Payne-Hanek reduction, as in functions.glsl, with 192 bits of 1 / pi at a time.
double far_angle(double size, out uint quarters) {
  const uint inverse_pi[] = {0u,          0u,          0x517CC1B7u, 0x27220A94u, 0xFE13ABE8u, 0xFA9A6EE0u, 0x6DB14ACCu,
                             0x9E21C820u, 0xFF28B1D5u, 0xEF5DE2B0u, 0xDB92371Du, 0x2126E970u, 0x03249775u, 0x04E8C90Eu,
                             0x7F0EF58Eu, 0x5894D39Fu, 0x74411AFAu, 0x975DA242u, 0x74CE3813u, 0x5A2FBF20u, 0x9CC8EB1Cu,
                             0xC1A99CFAu, 0x4E422FC5u, 0xDEFC941Du, 0x8FFC4BFFu, 0xEF02CC07u, 0xF79788C5u, 0xAD05368Fu,
                             0xB69B3F67u, 0x93E584DBu, 0xA7A31FB3u, 0x4F2FF516u, 0xBA93DD63u, 0xF5F2F8BDu, 0x9E839CFBu,
                             0xC5294975u, 0x35FDAFD8u, 0x8FC6AE84u, 0x2B019823u};
  int exponent;
  const uvec2 mantissa = unpackUint2x32(mantissa_of(size, exponent));
  const uint first = exponent - 1075 + 63;
  uint words[6] = {0, 0, 0, 0, 0, 0};
  EACH(part, 2) {
    uint64_t carry = 0;
    EACH(word, 6 - part) {
      const uint at = first / 32 + 5 - word;
      carry +=
          uint64_t(bits_across(inverse_pi[at], inverse_pi[at + 1], first % 32)) * mantissa[part] + words[word + part];
      words[word + part] = uint(carry);
      carry >>= 32;
    }
  }
  quarters = (words[5] + 0x20000000u) >> 30;
  double rest = bitfieldExtract(int(words[5]), 0, 30);
  EACH(word, 4) rest = rest * 4294967296.0LF + words[4 - word];
  return scaled(rest, -158) * half_pi;
}

// The sine of a size and `more` quarter turns.
double turned_sine(double size, uint more) {
  if (!(size < INFINITY)) return NOT_A_NUMBER;
  uint quarters = 0;
  const double r = size < 0.75 ? size : far_angle(size, quarters);
  quarters += more;
  double sine = 1, cosine = 1;
  [[unroll]] for (int k = 18; k > 0; k -= 2) {
    sine = 1 - r * r * sine * (1.0LF / (k * (k + 1)));
    cosine = 1 - r * r * cosine * (1.0LF / (k * (k - 1)));
  }
  const double y = (quarters & 1) == 0 ? r * sine : cosine;
  return (quarters & 2) == 0 ? y : -y;
}

double apply_sin(double x) { return with_sign(turned_sine(abs(x), 0), x); }
double apply_cos(double x) { return turned_sine(abs(x), 1); }

double apply_atan(double x) {
  double t = abs(x) > 1 ? 1 / abs(x) : abs(x), sum = 0;
  const double slope = t;
  EACH(halving, 2) t /= 1 + sqrt(1 + t * t);
  [[unroll]] for (int k = 23; k > 0; k -= 2)
    sum = 1.0LF / k - t * t * sum;
  const double angle = slope < 1e-9 ? slope : 4 * t * sum;
  return with_sign(abs(x) > 1 ? half_pi - angle : angle, x);
}

double apply_tanh(double x) {
  const double growth = apply_expm1(2 * abs(x));
  return with_sign(abs(x) > 20 ? 1 : growth / (growth + 2), x);
}

// Formulas 7.1.6 and 7.1.14 of Abramowitz and Stegun: a series whose terms do not cancel, and a continued fraction.
double apply_erf(double x) {
  const double size = abs(x), s = x * x, bell = 0.5641895835477563LF * apply_exp(-s);
  double series = 1, fraction = size;
  for (int k = 60; k > 0; --k) {
    series = 1 + series * s / (k + 0.5);
    fraction = size + 0.5 * k / fraction;
  }
  return with_sign(size < 2 ? 2 * bell * size * series : 1 - bell / fraction, x);
}
