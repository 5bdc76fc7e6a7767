// Decodes eight blocks of Q5_1: their scales, their minimums, the codes' fifth bits, and their low four.
#include "gguf_fields.glsl"

OPERAND_TYPE[OPERAND_RUN] OPERAND_decode(uint block, uint first) {
  const uvec4 codes = OPERAND_codes(block + 64, 4, 16, first) | OPERAND_flags(block + 32, first) << 4;
  return OPERAND_scaled(codes, 0, OPERAND_half(block, first / 32), OPERAND_half(block + 16, first / 32));
}
