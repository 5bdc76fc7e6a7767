// Decodes a block of IQ4_XS: a half, a scale of six bits for each 32 elements, and codes that each name a level.
#include "gguf_fields.glsl"

OPERAND_TYPE[OPERAND_RUN] OPERAND_decode(uint block, uint first) {
  const uvec4 levels = OPERAND_levels(OPERAND_codes(block + 8, 4, 16, first));
  const int scale = OPERAND_entry(block + 4, 4, 1, first / 32) | OPERAND_entry(block + 2, 2, 1, first / 32) << 4;
  return OPERAND_scaled(levels, 128, OPERAND_half(block, 0) * (scale - 32), 0);
}
