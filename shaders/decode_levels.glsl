// Decodes a block whose codes each name a level, which is multiplied by the scale of its group. See load_blocks.glsl.
// Expects OPERAND_level(code), and OPERAND_HIGH_FIRST: 1 if the first of two codes lies in the high half of their byte.

OPERAND_TYPE[OPERAND_RUN] OPERAND_decode(uint block, uint first) {
  const uint bits = OPERAND_CODES_BITS, together = min(OPERAND_RUN, 32 / bits);
  const float scale = OPERAND_SCALES_DECODE(
      OPERAND_bits(block + OPERAND_SCALES_START, first / OPERAND_GROUP_SIZE * OPERAND_SCALES_BITS));
  // Only a lone code can start within a byte.
  const uint skipped = OPERAND_RUN == 1 ? first % (8 / bits) : 0;
  OPERAND_TYPE values[OPERAND_RUN];
  EACH(read, OPERAND_RUN / together) {
    const uint codes = OPERAND_bits(block + OPERAND_CODES_START + (first + read * together) * bits / 8, 0).x;
    EACH(lane, together) {
      const uint code = codes >> ((skipped + lane) ^ OPERAND_HIGH_FIRST) * bits & (1u << bits) - 1;
      values[read * together + lane] = OPERAND_ROUND(OPERAND_level(code) * scale);
    }
  }
  return values;
}
