// Takes the place of load.glsl for a quantized weight that goes onto tensor cores. Decoding to floats cannot keep up
// with memory there, so a lane reads a span of 64 elements in the widest units, and makes two halves at a time from
// their bits. Expects what load_blocks.glsl does, and the same bytes in those units as OPERAND_vectors.
//
// The format's own file follows, and defines:
//   OPERAND_Span, OPERAND_read_span(block, first)  the span that stands for the 64 elements from `first` on, undecoded
//   OPERAND_decode_word(span, first, word)  one of its eight words of halves
//   OPERAND_PLACE(span, word)               where in a row the eight elements of that word begin
//   OPERAND_PAIRS_APART                     a pair of halves is of elements so far apart, and the pairs are in order

#include "laid_bits.glsl"

uint OPERAND_index(OPERAND_COORDINATES) { return OPERAND_INDEX; }

// Both take a multiple of their unit's bytes.
uint OPERAND_word(uint byte) { return OPERAND_bytes_unit(OPERAND_bytes_index(byte)); }
uvec4 OPERAND_words(uint byte) {
  const uint at = OPERAND_vectors_index(byte);
#if OPERAND_vectors_UNIT_BITS == 128
  return OPERAND_vectors_unit(at);
#else
  return uvec4(OPERAND_vectors_unit(at), OPERAND_vectors_unit(at + 8));
#endif
}

// What turns codes of `bits` into (code - centre) * scale + offset, for a whole `centre`. The scale is raised, and the
// codes lowered, so that no factor is subnormal unless the weights are.
struct OPERAND_Factors {
  f16vec2 scale, offset;
  f16vec2 excess[2];  // For codes at bit 0, and at bit 4.
  uint middle;        // With its top bit flipped, a signed code is an unsigned one that is so much too large.
};

OPERAND_Factors OPERAND_factors(uint bits, bool is_signed, float centre, float scale, float offset) {
  const uint top = 1u << bits - 1, middle = is_signed ? top : 0;
  const vec2 excess = -(vec2(1024, 64) + middle + centre) / top;
  return OPERAND_Factors(f16vec2(scale * top), f16vec2(offset), f16vec2[2](f16vec2(excess.x), f16vec2(excess.y)),
                         middle);
}

// The weights whose codes stand from the bit `place` on in both halves of `word`. They are laid into the mantissa of
// 1024, whose bits count in ones.
uint OPERAND_pair(uint word, uint place, uint bits, OPERAND_Factors factors) {
  const uint mask = (1u << bits) - 1 << place, base = 0x6400u + (factors.middle << place);
  const f16vec2 laid = unpackFloat2x16(OPERAND_laid(word, mask * 0x10001u, base * 0x10001u));
  precise const f16vec2 centred = fma(laid, f16vec2(1.0 / (1u << place + bits - 1)), factors.excess[place / 4]);
  return packFloat2x16(fma(centred, factors.scale, factors.offset));
}

// Those of eight bytes, whose pairs are two apart.
uvec4 OPERAND_from_bytes(uvec2 bytes, uint place, uint bits, OPERAND_Factors factors) {
  uvec4 pairs;
  EACH(pair, 4) pairs[pair] = OPERAND_pair(bytes[pair / 2] >> pair % 2 * 8, place, bits, factors);
  return pairs;
}

// The `index`th eight bytes.
uvec2 OPERAND_eight(uvec4 words, uint index) { return index % 2 == 0 ? words.xy : words.zw; }
