// Decodes a block of affine quantization, as DequantizeLinear defines it: (code - zero point) * scale. See
// load_blocks.glsl. A block is a whole number of units of memory, so all of a run's codes come in one read.

#define FIELD(field, block, index) field##_DECODE(OPERAND_bits(block + field##_START, (index) * field##_BITS))

OPERAND_TYPE[OPERAND_RUN] OPERAND_decode(uint block, uint first) {
  const uint group = first / OPERAND_GROUP_SIZE;
#ifdef OPERAND_ZERO_POINTS_START
  const int zero_point = FIELD(OPERAND_ZERO_POINTS, block, group);
#else
  const int zero_point = 0;
#endif
#ifdef OPERAND_SCALES_START
  const float scale = FIELD(OPERAND_SCALES, block, group);
#else
  const int scale = 1;
#endif
  const uvec2 codes = OPERAND_bits(block + OPERAND_CODES_START, first * OPERAND_CODES_BITS);
  OPERAND_TYPE values[OPERAND_RUN];
  EACH(lane, OPERAND_RUN) {
    const int code = OPERAND_CODES_DECODE(bits_of(codes, lane * OPERAND_CODES_BITS));
    values[lane] = OPERAND_ROUND((code - zero_point) * scale);
  }
  return values;
}

#undef FIELD
