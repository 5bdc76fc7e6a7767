// Decodes eight blocks of IQ4_NL: their scales, and codes of four bits that each name a level.
#include "gguf_fields.glsl"

OPERAND_TYPE[OPERAND_RUN] OPERAND_decode(uint block, uint first) {
  const uvec4 levels = OPERAND_levels(OPERAND_codes(block + 16, 4, 16, first));
  return OPERAND_scaled(levels, 128, OPERAND_half(block, first / 32), 0);
}
