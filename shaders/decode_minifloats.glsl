// Decodes floats of 8 or 4 bits with scales, as DequantizeLinear defines them.

#ifndef DECODES_MINIFLOATS
#define DECODES_MINIFLOATS

float finite_minifloat(uint code, uint sign_bit, uint mantissa_bits, uint bias) {
  const uint size = code & sign_bit - 1;
  const float normal = uintBitsToFloat((size << 23 - mantissa_bits) + (127 - bias << 23));
  const float least = uintBitsToFloat(128 - bias - mantissa_bits << 23);
  const float value = size < 1u << mantissa_bits ? float(size) * least : normal;
  return code == size ? value : -value;
}

float decode_float4_e2m1fn(uint code) { return finite_minifloat(code, 8, 1, 1); }
float decode_float8_e4m3fn(uint code) { return (code & 127) == 127 ? NOT_A_NUMBER : finite_minifloat(code, 128, 3, 7); }
float decode_float8_e4m3fnuz(uint code) { return code == 128 ? NOT_A_NUMBER : finite_minifloat(code, 128, 3, 8); }
float decode_float8_e5m2fnuz(uint code) { return code == 128 ? NOT_A_NUMBER : finite_minifloat(code, 128, 2, 16); }
float decode_float8_e5m2(uint code) {
  const float value = finite_minifloat(code, 128, 2, 15);
  return (code & 127) < 124 ? value : (code & 127) == 124 ? value * INFINITY : NOT_A_NUMBER;
}

#endif

#define OPERAND_HIGH_FIRST 0
#define OPERAND_level OPERAND_CODES_DECODE

#include "decode_levels.glsl"
