// Decodes bitsandbytes' FP4: a sign, and one of eight sizes.

#define OPERAND_HIGH_FIRST 1

float OPERAND_level(uint code) {
  // A byte for each size, in steps of 1/192.
  const uint size = ((code & 4) == 0 ? 0xC0800100u : 0x30206040u) >> (code & 3) * 8 & 255;
  return float(size) * (code < 8 ? 1.0 / 192 : -1.0 / 192);
}

#include "decode_levels.glsl"
