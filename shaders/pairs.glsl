// 64-bit integers as pairs of words, for devices without shaderInt64. They are structures, so that a kernel that
// applies one of GLSL's own operators to them does not compile. GLSL cannot overload those, so every type gets
// functions.

struct Long {
  uvec2 words;  // The low one first.
};
struct UnsignedLong {
  uvec2 words;
};
#define int64_t Long
#define uint64_t UnsignedLong

#define ARITHMETIC(T)                                    \
  float to_float(T x) { return float(x); }               \
  int to_int(T x) { return int(x); }                     \
  uint to_uint(T x) { return uint(x); }                  \
  bool is_set(T x) { return x != 0; }                    \
  bool is_less(T a, T b) { return a < b; }               \
  int apply_less_equal(T a, T b) { return int(a <= b); } \
  T apply_add(T a, T b) { return a + b; }                \
  T apply_sub(T a, T b) { return a - b; }                \
  T apply_mul(T a, T b) { return a * b; }                \
  T quotient(T a, T b) { return a / b; }
#define BITWISE(T)                                     \
  T apply_bit_and(T a, T b) { return a & b; }          \
  T apply_bit_or(T a, T b) { return a | b; }           \
  T apply_bit_xor(T a, T b) { return a ^ b; }          \
  T shifted_left(T a, uint bits) { return a << bits; } \
  T shifted_right(T a, uint bits) { return a >> bits; }
ARITHMETIC(float)
ARITHMETIC(int)
ARITHMETIC(uint)
BITWISE(int)
BITWISE(uint)

uvec2 pair_sum(uvec2 a, uvec2 b) { return a + b + uvec2(0, a.x + b.x < a.x); }
uvec2 pair_negated(uvec2 x, bool wanted) { return wanted ? pair_sum(~x, uvec2(1, 0)) : x; }
bool pair_below(uvec2 a, uvec2 b) { return a.y == b.y ? a.x < b.x : a.y < b.y; }

uvec2 pair_product(uvec2 a, uvec2 b) {
  uvec2 low;
  umulExtended(a.x, b.x, low.y, low.x);
  return low + uvec2(0, a.x * b.y + a.y * b.x);
}

// Both take fewer than 64 bits. A shift by a whole word is undefined, so the part that crosses goes in two steps.
uvec2 pair_left(uvec2 x, uint bits) {
  return bits < 32 ? uvec2(x.x << bits, x.y << bits | x.x >> 1 >> (31 - bits)) : uvec2(0, x.x << (bits - 32));
}
uvec2 pair_right(uvec2 x, uint bits) {
  return bits < 32 ? uvec2(x.x >> bits | x.y << 1 << (31 - bits), x.y >> bits) : uvec2(x.y >> (bits - 32), 0);
}

uvec2 pair_quotient(uvec2 a, uvec2 b) {
  if ((a.y | b.y) == 0) return uvec2(a.x / b.x, 0);
  uvec2 result = uvec2(0);
  for (uint bit = 64; bit-- > 0;) {
    if (pair_below(pair_right(a, bit), b)) continue;
    a = pair_sum(a, pair_negated(pair_left(b, bit), true));
    result |= pair_left(uvec2(1, 0), bit);
  }
  return result;
}

// The leading word is rounded once, with its last bit standing for all that follow it.
float pair_as_float(uvec2 x) {
  const uint dropped = findMSB(x.y) + 1;
  const uvec2 leading = pair_right(x, dropped);
  return ldexp(float(leading.x | uint(pair_left(leading, dropped) != x)), int(dropped));
}

uvec2 pair_of(float x) {
  const float word = 4294967296.0, high = floor(abs(x) * (1 / word));
  return pair_negated(uvec2(abs(x) - high * word, high), x < 0);
}
uvec2 pair_of(int x) { return uvec2(x, x >> 31); }
uvec2 pair_of(uint x) { return uvec2(x, 0); }
uvec2 pair_of(Long x) { return x.words; }
uvec2 pair_of(UnsignedLong x) { return x.words; }
#define to_Long(x) Long(pair_of(x))
#define to_UnsignedLong(x) UnsignedLong(pair_of(x))

// SIGN is the bit of the high word that makes a number negative, if any does.
#define PAIR_OPERATORS(T, SIGN)                                                                      \
  bool is_negative(T x) { return (x.words.y & SIGN) != 0; }                                          \
  uvec2 size_of(T x) { return pair_negated(x.words, is_negative(x)); }                               \
  float to_float(T x) { return pair_as_float(size_of(x)) * (is_negative(x) ? -1 : 1); }              \
  int to_int(T x) { return int(x.words.x); }                                                         \
  uint to_uint(T x) { return x.words.x; }                                                            \
  bool is_set(T x) { return x.words != uvec2(0); }                                                   \
  bool is_less(T a, T b) { return pair_below(a.words ^ uvec2(0, SIGN), b.words ^ uvec2(0, SIGN)); }  \
  int apply_less_equal(T a, T b) { return int(!is_less(b, a)); }                                     \
  T apply_neg(T x) { return T(pair_negated(x.words, true)); }                                        \
  T apply_add(T a, T b) { return T(pair_sum(a.words, b.words)); }                                    \
  T apply_sub(T a, T b) { return apply_add(a, apply_neg(b)); }                                       \
  T apply_mul(T a, T b) { return T(pair_product(a.words, b.words)); }                                \
  T apply_bit_and(T a, T b) { return T(a.words & b.words); }                                         \
  T apply_bit_or(T a, T b) { return T(a.words | b.words); }                                          \
  T apply_bit_xor(T a, T b) { return T(a.words ^ b.words); }                                         \
  T shifted_left(T a, uint bits) { return T(pair_left(a.words, bits)); }                             \
  T shifted_right(T a, uint bits) {                                                                  \
    return T(is_negative(a) ? ~pair_right(~a.words, bits) : pair_right(a.words, bits));              \
  }                                                                                                  \
  T quotient(T a, T b) {                                                                             \
    return T(pair_negated(pair_quotient(size_of(a), size_of(b)), is_negative(a) != is_negative(b))); \
  }
PAIR_OPERATORS(Long, 0x80000000u)
PAIR_OPERATORS(UnsignedLong, 0u)

#define packUint2x32(bits) UnsignedLong(bits)
#define unpackUint2x32(x) pair_of(x)
