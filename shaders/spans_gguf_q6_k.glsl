// Spans of Q6_K: see load_spans.glsl. A span is the four groups of 16 elements whose top bits share 16 bytes.

#define OPERAND_PLACE(span, word) ((span) / 2 * 128 + (span) % 2 * 16 + (word) / 2 * 32 + (word) % 2 * 8)
#define OPERAND_PAIRS_APART 2

struct OPERAND_Span {
  uvec4 low[2], high;
  uvec2 scales;
  uint factor;
};

OPERAND_Span OPERAND_read_span(uint block, uint first) {
  const uint side = first / 128, byte = first / 64 % 2 * 16;
  OPERAND_Span span;
  EACH(read, 2) span.low[read] = OPERAND_words(block + 64 * side + 32 * read + byte);
  span.high = OPERAND_words(block + 128 + 32 * side + byte);
  span.scales = OPERAND_vectors_unit(OPERAND_vectors_index(block + 192 + 8 * side));
  span.factor = OPERAND_word(block + 208);
  return span;
}

uvec4 OPERAND_decode_word(OPERAND_Span span, uint first, uint word) {
  const uint group = word / 2;
  const uvec2 low = OPERAND_eight(span.low[group % 2], word) >> group / 2 * 4, tops = OPERAND_eight(span.high, word);
  const uvec2 high = group < 2 ? tops << 4 - 2 * group : tops >> 2 * group - 4;
  const int scale = bitfieldExtract(int(span.scales[group / 2] >> first / 64 % 2 * 8), int(group % 2 * 16), 8);
  return OPERAND_from_bytes(low & 0x0F0F0F0Fu | high & 0xF0F0F0F0u, 0, 6,
                            OPERAND_factors(6, false, 32, unpackHalf2x16(span.factor).x * scale, 0));
}
