// Loads one matrix of weights for gemv_spans.comp, and accumulates its matmul. That file includes this once for each,
// with OWN(name) putting the operand's name before `name`.

uint OWN(rows)[right_ROWS];
OWN(Span) OWN(spans)[right_ROWS * right_ROW_WORDS];
Accumulator OWN(sums);
// Those of earlier steps, where each step has a scale of its own.
float OWN(totals)[USED_RESULTS];

// Rows past the edge repeat the last one, since their results are never stored.
void OWN(start)() {
  EACH(row, right_ROWS) {
    const uint within = gl_SubgroupID % SHARERS * FRAGMENT_N + right_LANE_ROW(gl_SubgroupInvocationID) + right_ROW(row);
    OWN(rows)[row] = OWN(index)(matrix, min(first_n + within, N - 1), 0) / 64;
  }
  OWN(sums) = Accumulator(0);
  EACH(result, USED_RESULTS) OWN(totals)[result] = 0;
}

// Counts the spans of the whole weight. Those past K repeat the last, and meet zeros.
uint OWN(span_at)(uint start, uint piece) {
  const uint span =
      start + (right_LANE_K(gl_SubgroupInvocationID) + right_WORD_K(piece % right_ROW_WORDS)) / WORD_LANES;
  return OWN(rows)[piece / right_ROW_WORDS] + (GUARDED == 1 ? min(span, SPANS - 1) : span);
}

void OWN(fetch)(uint start) {
  EACH(piece, right_ROWS * right_ROW_WORDS) {
    const uint span = OWN(span_at)(start, piece), in_block = OWN(BLOCK_SIZE) / 64;
    OWN(spans)[piece] = OWN(read_span)(span / in_block * OWN(BLOCK_BYTES), span % in_block * 64);
  }
}

void OWN(multiply)(uint start, uint word, Left lefts[turns]) {
  uvec4 words[right_ROWS * right_ROW_WORDS];
  EACH(piece, right_ROWS * right_ROW_WORDS) {
    const uint first = OWN(span_at)(start, piece) % (OWN(BLOCK_SIZE) / 64) * 64;
    words[piece] = OWN(decode_word)(OWN(spans)[piece], first, word);
  }
  EACH(turn, turns) {
    Right weights;
    EACH(element, right_ELEMENTS) {
      const uint source = right_SOURCE(element) + turn * (WORD_LANES / turns);
      weights[element] = unpackFloat2x16(words[source / 8][source / 2 % 4])[source % 2];
    }
    OWN(sums) = multiply_add(lefts[turn], weights, OWN(sums));
  }
}

void OWN(end_step)() {
#if SCALED
  EACH(result, USED_RESULTS) OWN(totals)[result] += OWN(sums)[SUM_ELEMENT(result)] * step_scale(result);
  OWN(sums) = Accumulator(0);
#endif
}

float[USED_RESULTS] OWN(results)() {
  if (SCALED == 0) EACH(result, USED_RESULTS) OWN(totals)[result] = OWN(sums)[SUM_ELEMENT(result)];
  return OWN(totals);
}

#undef OWN
