// Spans of affine quantization: see load_spans.glsl. Codes have 4 or 8 bits, and a span is two groups or lies within
// one.

#define OPERAND_PLACE(span, word) (64 * (span) + 8 * (word))
#define OPERAND_PAIRS_APART (16 / OPERAND_CODES_BITS)

struct OPERAND_Span {
  uvec4 codes[OPERAND_CODES_BITS / 2];
  uvec2 scales;
  uint zero_points;
};

// Where the span's first group has its element of a field, in bits from the start of the block.
#define BIT_OF(field) (field##_START * 8 + first / OPERAND_GROUP_SIZE * field##_BITS)
// The groups of a span share a word, unless each takes a whole one.
#define OF_GROUP(field, word) field##_DECODE(bits_of(word, (BIT_OF(field) + second_group * field##_BITS) % 32))

OPERAND_Span OPERAND_read_span(uint block, uint first) {
  OPERAND_Span span;
  const uint codes = block + OPERAND_CODES_START + first / 8 * OPERAND_CODES_BITS;
  EACH(read, OPERAND_CODES_BITS / 2) span.codes[read] = OPERAND_words(codes + 16 * read);
  const uint scales = block + BIT_OF(OPERAND_SCALES) / 8;
  span.scales = uvec2(OPERAND_word(scales));
  if (OPERAND_GROUP_SIZE == 32 && OPERAND_SCALES_BITS == 32) span.scales.y = OPERAND_word(scales + 4);
#ifdef OPERAND_ZERO_POINTS_START
  span.zero_points = OPERAND_word(block + BIT_OF(OPERAND_ZERO_POINTS) / 8);
#endif
  return span;
}

uvec4 OPERAND_decode_word(OPERAND_Span span, uint first, uint word) {
  const uint bits = OPERAND_CODES_BITS, second_group = OPERAND_GROUP_SIZE == 32 ? word / 4 : 0;
  float centre = 0;
#ifdef OPERAND_ZERO_POINTS_START
  centre = OF_GROUP(OPERAND_ZERO_POINTS, span.zero_points);
#endif
  const OPERAND_Factors factors = OPERAND_factors(bits, OPERAND_CODES_DECODE(uvec2(~0u)) < 0, centre,
                                                  OF_GROUP(OPERAND_SCALES, span.scales[second_group]), 0);
#if OPERAND_CODES_BITS == 8
  return OPERAND_from_bytes(OPERAND_eight(span.codes[word / 2], word), 0, bits, factors);
#else
  const uint codes = span.codes[word / 4][word % 4];
  uvec4 pairs;
  EACH(pair, 4) pairs[pair] = OPERAND_pair(codes >> pair / 2 * 8, pair % 2 * 4, bits, factors);
  return pairs;
#endif
}

#undef OF_GROUP
#undef BIT_OF
