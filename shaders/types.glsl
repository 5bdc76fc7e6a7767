// Element types: decode_T and encode_T go between memory and the type that kernels compute in, and as_T converts
// to T as ONNX's Cast does. Bits travel in the low end of a uvec2; decoding ignores those above the type's width.

const float half_limit = 65504.0;

// The pieces in which buffers are accessed.
#define Unit8 uint8_t
#define Unit16 uint16_t
#define Unit32 uint
#define Unit64 uvec2
#define Unit128 uvec4

uvec2 bits_of(uint unit, uint bit) { return uvec2(unit >> bit, 0); }
uvec2 bits_of(uvec2 unit, uint bit) { return uvec2(unit[bit / 32] >> (bit % 32), unit.y); }
uvec2 bits_of(uvec4 unit, uint bit) { return uvec2(unit[bit / 32] >> (bit % 32), unit[bit / 32 | 1]); }

#if ROUNDS_TO_EVEN
#define nearest_whole roundEven
#else
float nearest_whole(float x) {
  const float whole = roundEven(x);
  return abs(whole - x) == 0.5 ? 2 * roundEven(0.5 * x) : whole;
}
#endif

// By hand, since a compiler may take a conversion to halves and back for nothing, and drop both.
float nearest_half(float x) {
  const uint bits = floatBitsToUint(x);
  const float normal = uintBitsToFloat((bits + 0xFFFu + (bits >> 13 & 1u)) & 0xFFFFE000u);
  const float least_normal = 1.0 / 16384, least = least_normal / 1024;
  if (abs(x) < least_normal) return nearest_whole(x * (1 / least)) * least;
  return isnan(x) ? x : abs(normal) > half_limit ? sign(x) * INFINITY : normal;
}

// What a device is given to convert to a half. It may truncate, which drifts and hides an overflow.
float convertible_half(float x) {
#ifdef MISPACKS_INFINITY
  // 2^16 has the bits of a half's infinity.
  const float rounded = nearest_half(x);
  return isinf(rounded) ? sign(x) * 65536.0 : rounded;
#else
  return nearest_half(x);
#endif
}

uint pack_halves(vec2 pair) {
#if FLOAT16 && ROUNDS_HALVES
  return packFloat2x16(f16vec2(pair));
#else
  return packHalf2x16(vec2(convertible_half(pair.x), convertible_half(pair.y)));
#endif
}

float decode_float32(uvec2 bits) { return uintBitsToFloat(bits.x); }
uvec2 encode_float32(float x) { return uvec2(floatBitsToUint(x), 0); }
#define as_float32(x) NUMBER(float, x)

// Between a float and the bits of a float64, on any device. What is too small for a normal float becomes zero.
float narrowed(uvec2 bits) {
  const int exponent = int(bits.y >> 20 & 0x7FFu) - 1023 + 127;
  const uint fraction = (bits.y & 0xFFFFFu) << 3 | bits.x >> 29, rest = bits.x << 3;
  uint size = (uint(exponent) << 23 | fraction) + uint(rest > 0x80000000u - (fraction & 1u));
  if (exponent <= 0) size = 0;
  if (exponent >= 255) size = exponent == 2047 - 1023 + 127 && (fraction | rest) != 0 ? 0x7FC00000u : 0x7F800000u;
  return uintBitsToFloat(bits.y & 0x80000000u | size);
}

uvec2 widened(float x) {
  const uint bits = floatBitsToUint(x), exponent = bits >> 23 & 0xFFu, sign_bit = bits & 0x80000000u;
  if (exponent == 0) return uvec2(0, sign_bit);
  return uvec2(bits << 29, sign_bit | (exponent == 255 ? 2047 : exponent - 127 + 1023) << 20 | (bits & 0x7FFFFFu) >> 3);
}

// `Double` is how a kernel holds a float64. to_float64 and from_float64 go between that and GLSL's numbers.
#if FLOAT64
#define Double double
#define decode_float64 packDouble2x32
#define encode_float64 unpackDouble2x32
#define to_float64 double
#define from_float64(x) (x)
#elif NARROWS_FLOAT64
#define Double float
#define decode_float64 narrowed
#define encode_float64 widened
#define to_float64(x) NUMBER(float, x)
#define from_float64(x) (x)
#else
// Only its bits, which backend/plan/doubles.cpp keeps from all arithmetic.
#define Double uvec2
#define to_uvec2 uvec2
#define decode_float64(bits) (bits)
#define encode_float64(x) (x)
#define to_float64(x) widened(NUMBER(float, x))
#define from_float64 narrowed
#endif

float decode_saturated(uvec2 bits) {
  const float x = decode_float32(bits);
  return abs(x) > half_limit && !isinf(x) ? sign(x) * half_limit : x;
}

float decode_float16(uvec2 bits) { return unpackHalf2x16(bits.x).x; }
uvec2 encode_float16(float x) { return uvec2(pack_halves(vec2(x, 0)), 0); }
#define as_float16(x) nearest_half(NUMBER(float, x))

float decode_bfloat16(uvec2 bits) { return uintBitsToFloat(bits.x << 16); }
uvec2 encode_bfloat16(float x) {
  const uint bits = floatBitsToUint(x);
  return uvec2(isnan(x) ? 0x7FC0u : (bits + 0x7FFFu + (bits >> 16 & 1u)) >> 16, 0);
}
#define as_bfloat16(x) decode_bfloat16(encode_bfloat16(NUMBER(float, x)))

#define as_bool(x) int(is_set(x))
#define as_int4(x) bitfieldExtract(NUMBER(int, x), 0, 4)
#define as_int8(x) bitfieldExtract(NUMBER(int, x), 0, 8)
#define as_int16(x) bitfieldExtract(NUMBER(int, x), 0, 16)
#define as_int32(x) NUMBER(int, x)
#define as_uint4(x) (NUMBER(int, x) & 0xF)
#define as_uint8(x) (NUMBER(int, x) & 0xFF)
#define as_uint16(x) (NUMBER(int, x) & 0xFFFF)
#define as_uint32(x) NUMBER(uint, x)

int decode_bool(uvec2 bits) { return as_bool(bits.x & 0xFFu); }
int decode_int4(uvec2 bits) { return as_int4(bits.x); }
int decode_int8(uvec2 bits) { return as_int8(bits.x); }
int decode_int16(uvec2 bits) { return as_int16(bits.x); }
int decode_int32(uvec2 bits) { return as_int32(bits.x); }
int decode_uint4(uvec2 bits) { return as_uint4(bits.x); }
int decode_uint8(uvec2 bits) { return as_uint8(bits.x); }
int decode_uint16(uvec2 bits) { return as_uint16(bits.x); }
uint decode_uint32(uvec2 bits) { return bits.x; }

#define encode_bool(x) uvec2(as_bool(x), 0)
#define encode_int4(x) uvec2(as_uint4(x), 0)
#define encode_int8(x) uvec2(as_uint8(x), 0)
#define encode_int16(x) uvec2(as_uint16(x), 0)
#define encode_int32(x) uvec2(x, 0)
#define encode_uint4 encode_int4
#define encode_uint8 encode_int8
#define encode_uint16 encode_int16
#define encode_uint32 encode_int32

#define as_int64(x) NUMBER(int64_t, x)
#define as_uint64(x) NUMBER(uint64_t, x)
#define decode_uint64(bits) packUint2x32(bits)
#define decode_int64(bits) as_int64(packUint2x32(bits))
#define encode_uint64(x) unpackUint2x32(NUMBER(uint64_t, x))
#define encode_int64 encode_uint64

// GLSL leaves undefined what a float outside the integers becomes. These do as `convert` does on the host.
#define truncated_int32(x) ((x) >= 2147483648.0 ? 0x7FFFFFFF : isnan(x) ? 0 : int(max(x, -2147483648.0)))
#define truncated_uint32(x) ((x) >= 4294967296.0 ? ~0u : (x) > 0 ? uint(x) : uint(truncated_int32(x)))
#define truncated_int64(x)                                              \
  ((x) >= 9223372036854775808.0 ? decode_int64(uvec2(~0u, 0x7FFFFFFFu)) \
                                : as_int64(isnan(x) ? 0 : max(x, -9223372036854775808.0)))
#define truncated_uint64(x) \
  ((x) >= 18446744073709551616.0 ? decode_uint64(uvec2(~0u)) : (x) > 0 ? as_uint64(x) : as_uint64(truncated_int64(x)))
