// Decodes a block of Q2_K: a scale and a minimum of four bits for each 16 elements, codes of two bits, and two halves.
#include "gguf_fields.glsl"

OPERAND_TYPE[OPERAND_RUN] OPERAND_decode(uint block, uint first) {
  const uint factors = OPERAND_word(block + first / 16);
  const vec2 scaled = unpackHalf2x16(OPERAND_word(block + 80)) * vec2(factors & 15, factors >> 4 & 15);
  return OPERAND_scaled(OPERAND_codes(block + 16, 2, 32, first), 0, scaled.x, -scaled.y);
}
