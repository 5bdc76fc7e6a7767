// Decodes eight blocks of Q5_0: their scales, the codes' fifth bits, and their low four.
#include "gguf_fields.glsl"

OPERAND_TYPE[OPERAND_RUN] OPERAND_decode(uint block, uint first) {
  const uvec4 codes = OPERAND_codes(block + 48, 4, 16, first) | OPERAND_flags(block + 16, first) << 4;
  return OPERAND_scaled(codes, 16, OPERAND_half(block, first / 32), 0);
}
