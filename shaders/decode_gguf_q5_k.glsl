// Decodes a block of Q5_K: 16 bytes of factors, the codes' fifth bits, and their low four.
#include "gguf_fields.glsl"

OPERAND_TYPE[OPERAND_RUN] OPERAND_decode(uint block, uint first) {
  const uvec4 codes = OPERAND_codes(block + 48, 4, 32, first) | OPERAND_codes(block + 16, 1, 32, first) << 4;
  return OPERAND_with_six_bit_factors(block, first, codes);
}
