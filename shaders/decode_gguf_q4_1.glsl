// Decodes eight blocks of Q4_1: their scales, their minimums, and codes of four bits.
#include "gguf_fields.glsl"

OPERAND_TYPE[OPERAND_RUN] OPERAND_decode(uint block, uint first) {
  const uvec4 codes = OPERAND_codes(block + 32, 4, 16, first);
  return OPERAND_scaled(codes, 0, OPERAND_half(block, first / 32), OPERAND_half(block + 16, first / 32));
}
