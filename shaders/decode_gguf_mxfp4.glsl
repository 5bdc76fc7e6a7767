// Decodes eight blocks of MXFP4: their exponents, and floats of four bits.
#include "gguf_fields.glsl"

OPERAND_TYPE[OPERAND_RUN] OPERAND_decode(uint block, uint first) {
  // Twice each of the sixteen floats, with 12 added.
  const uvec4 table = uvec4(0x0F0E0D0Cu, 0x18141210u, 0x090A0B0Cu, 0x00040608u);
  const uint exponent = OPERAND_word(block + first / 32) & 255;
  const float halved = uintBitsToFloat(exponent < 2 ? 0x00200000u << exponent : exponent - 1 << 23);
  return OPERAND_scaled(OPERAND_look_up(OPERAND_codes(block + 8, 4, 16, first), table), 12, halved, 0);
}
