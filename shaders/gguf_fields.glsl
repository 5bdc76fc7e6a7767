// What the decoders of GGUF's formats share: see load_blocks.glsl, and ops/quantize/gguf_decoders.hpp for the layout.
// A run's codes, of which there are up to 16, are worked on together as the bytes of a uvec4.

uint OPERAND_word(uint byte) { return OPERAND_bits(byte, 0).x; }

float OPERAND_half(uint start, uint index) { return unpackHalf2x16(OPERAND_word(start + 2 * index)).x; }

// Where an entry lies in an array that fills the lowest `width` bits of `run` bytes, then their next bits, and so on:
// its byte, and its lowest bit there.
uvec2 OPERAND_place(uint start, uint width, uint run, uint index) {
  const uint layers = 8 / width;
  return uvec2(start + index / (run * layers) * run + index % run, index / run % layers * width);
}

int OPERAND_entry(uint start, uint width, uint run, uint index) {
  const uvec2 place = OPERAND_place(start, width, run, index);
  return int(OPERAND_word(place.x) >> place.y & (1u << width) - 1);
}

// The entries from `first` on of such an array, whose `run` is 16 or more.
uvec4 OPERAND_codes(uint start, uint width, uint run, uint first) {
  const uvec2 place = OPERAND_place(start, width, run, first);
  uvec4 words = uvec4(0);
#if OPERAND_RUN >= 8 && OPERAND_bytes_UNIT_BITS >= 64
  words.xy = OPERAND_bits(place.x, 0);
  if (OPERAND_RUN == 16) words.zw = OPERAND_bits(place.x + 8, 0);
#else
  EACH(word, (OPERAND_RUN + 3) / 4) words[word] = OPERAND_word(place.x + 4 * word);
#endif
  return words >> place.y & ((1u << width) - 1) * 0x01010101u;
}

// The same for an array of single bits in order. The product spreads four bits over four bytes.
uvec4 OPERAND_flags(uint start, uint first) {
  const uvec4 nibbles = uvec4(OPERAND_bits(start, first).x) >> uvec4(0, 4, 8, 12) & 15u;
  return nibbles * 0x00204081u & 0x01010101u;
}

// Replaces each code of four bits by that byte of a table.
uvec4 OPERAND_look_up(uvec4 codes, uvec4 table) {
  uvec4 found = uvec4(0);
  EACH(lane, OPERAND_RUN) {
    const uint code = codes[lane / 4] >> lane % 4 * 8;
    const uvec2 pair = (code & 8) != 0 ? table.zw : table.xy;
    found[lane / 4] |= (((code & 4) != 0 ? pair.y : pair.x) >> (code & 3) * 8 & 255) << lane % 4 * 8;
  }
  return found;
}

// The levels of IQ4_NL and IQ4_XS, with 128 added.
uvec4 OPERAND_levels(uvec4 codes) {
  return OPERAND_look_up(codes, uvec4(0x3F2D1801u, 0x766A5D4Fu, 0xA6998D81u, 0xF1D9C5B5u));
}

// (code - centre) * scale + offset. Converting integers is too slow to keep up with memory, so a code is laid into the
// mantissa of 256, where its bits count in ones.
OPERAND_TYPE[OPERAND_RUN] OPERAND_scaled(uvec4 codes, float centre, float scale, float offset) {
  OPERAND_TYPE values[OPERAND_RUN];
  EACH(lane, OPERAND_RUN) {
    const uint word = codes[lane / 4], bit = lane % 4 * 8;
    const uint moved = bit <= 15 ? word << (15 - bit) : word >> (bit - 15);
    precise const float code = uintBitsToFloat(OPERAND_laid(moved, 0x007F8000u, 0x43800000u)) - (256 + centre);
    values[lane] = OPERAND_ROUND(fma(code, scale, offset));
  }
  return values;
}

#include "gguf_six_bit_factors.glsl"

OPERAND_TYPE[OPERAND_RUN] OPERAND_with_six_bit_factors(uint block, uint first, uvec4 codes) {
#if OPERAND_bytes_UNIT_BITS >= 64
  const uvec4 head = uvec4(OPERAND_bits(block, 0), OPERAND_bits(block + 8, 0));
#else
  const uvec4 head =
      uvec4(OPERAND_word(block), OPERAND_word(block + 4), OPERAND_word(block + 8), OPERAND_word(block + 12));
#endif
  const vec2 scaled = OPERAND_scale_and_minimum(head, first / 32);
  return OPERAND_scaled(codes, 0, scaled.x, -scaled.y);
}
