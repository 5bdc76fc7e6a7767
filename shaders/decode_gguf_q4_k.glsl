// Decodes a block of Q4_K: 16 bytes of factors, and codes of four bits.
#include "gguf_fields.glsl"

OPERAND_TYPE[OPERAND_RUN] OPERAND_decode(uint block, uint first) {
  return OPERAND_with_six_bit_factors(block, first, OPERAND_codes(block + 16, 4, 32, first));
}
