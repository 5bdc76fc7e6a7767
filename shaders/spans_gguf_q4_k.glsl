// Spans of Q4_K, and of Q5_K with OPERAND_FIFTH_BITS: see load_spans.glsl. A span is the low and the high nibbles of 32
// bytes, which are a group each.
#include "gguf_six_bit_factors.glsl"

#define OPERAND_PLACE(span, word) (64 * (span) + 8 * (word))
#define OPERAND_PAIRS_APART 2

struct OPERAND_Span {
  uvec4 head, codes[2], fifth_bits[2];
};

OPERAND_Span OPERAND_read_span(uint block, uint first) {
  OPERAND_Span span;
  EACH(read, 2) span.codes[read] = OPERAND_words(block + OPERAND_BLOCK_BYTES - 128 + first / 2 + 16 * read);
  span.head = OPERAND_words(block);
#ifdef OPERAND_FIFTH_BITS
  EACH(read, 2) span.fifth_bits[read] = OPERAND_words(block + 16 + 16 * read);
#endif
  return span;
}

// Counting the codes from their middle keeps the offset, and so its rounding, small.
uvec4 OPERAND_decode_word(OPERAND_Span span, uint first, uint word) {
  const uint place = word / 4 * 4, group = first / 32 + word / 4;
  const vec2 both = OPERAND_scale_and_minimum(span.head, group);
  const uvec2 nibbles = OPERAND_eight(span.codes[word / 2 % 2], word);
#ifdef OPERAND_FIFTH_BITS
  const uvec2 fifth_bits = OPERAND_eight(span.fifth_bits[word / 2 % 2], word) >> group << 4;
  const uvec2 codes = nibbles >> place & 0x0F0F0F0Fu | fifth_bits & 0xF0F0F0F0u;
  return OPERAND_from_bytes(codes, 0, 5, OPERAND_factors(5, false, 16, both.x, 16 * both.x - both.y));
#else
  return OPERAND_from_bytes(nibbles, place, 4, OPERAND_factors(4, false, 8, both.x, 8 * both.x - both.y));
#endif
}
