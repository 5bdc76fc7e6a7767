// Decodes a block of Q6_K: the codes' low four bits, their top two, a signed scale for each 16 elements, and a half.
#include "gguf_fields.glsl"

OPERAND_TYPE[OPERAND_RUN] OPERAND_decode(uint block, uint first) {
  const uvec4 codes = OPERAND_codes(block, 4, 64, first) | OPERAND_codes(block + 128, 2, 32, first) << 4;
  const int scale = bitfieldExtract(int(OPERAND_word(block + 192 + first / 16)), 0, 8);
  return OPERAND_scaled(codes, 32, OPERAND_half(block + 208, 0) * scale, 0);
}
