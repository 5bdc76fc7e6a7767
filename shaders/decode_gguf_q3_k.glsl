// Decodes a block of Q3_K: the codes' third bits, their low two, a scale of six bits for each 16 elements, and a half.
#include "gguf_fields.glsl"

OPERAND_TYPE[OPERAND_RUN] OPERAND_decode(uint block, uint first) {
  const uvec4 codes = OPERAND_codes(block + 32, 2, 32, first) | OPERAND_codes(block, 1, 32, first) << 2;
  const int scale = OPERAND_entry(block + 96, 4, 8, first / 16) | OPERAND_entry(block + 104, 2, 4, first / 16) << 4;
  return OPERAND_scaled(codes, 4, OPERAND_half(block + 108, 0) * (scale - 32), 0);
}
