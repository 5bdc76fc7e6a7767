// Rotary embedding of queries and keys, and the append of keys and values to a key-value cache. A thread takes LANES
// pairs of features of one head.
//
// Expects `queries`, `keys` and `values` as [sequence, head, token, feature], unless QUERY_HEADS, KEY_HEADS or
// VALUE_HEADS is 0; `rotated` and `pool` to write; `extents`; `angles`, with PAIRS cosines and then sines for each
// position, unless PAIRS is 0; KV_HEADS, HEAD_SIZE, INTERLEAVED and TOKENS. With `gains`, a row for the queries and
// one for the keys, each head of those first passes an RMS norm with EPSILON.

#define Run float[LANES]

Run read_features(uint sequence, uint head, uint token, uint feature) {
#if QUERY_HEADS > 0
  if (head < QUERY_HEADS) return queries(sequence, head, token, feature);
#endif
#if KEY_HEADS > 0
  if (head < QUERY_HEADS + KEY_HEADS) return keys(sequence, head - QUERY_HEADS, token, feature);
#endif
#if VALUE_HEADS > 0
  return values(sequence, head - QUERY_HEADS - KEY_HEADS, token, feature);
#else
  Run none;
  return none;
#endif
}

void write_features(uint sequence, uint head, uint token, uint row, uint feature, Run run) {
#if QUERY_HEADS > 0
  if (head < QUERY_HEADS) rotated_store(sequence, token, head, feature, run);
#endif
#if KEY_HEADS + VALUE_HEADS > 0
  if (head >= QUERY_HEADS) pool_store(row, head - QUERY_HEADS + KV_HEADS - KEY_HEADS, feature, run);
#endif
}

void main() {
  if (item_index() >= ITEMS) return;
  const uint runs = HEAD_SIZE / 2 / LANES, heads = QUERY_HEADS + KEY_HEADS + VALUE_HEADS;
  const uint pair = item_index() % runs * LANES, head = item_index() / runs % heads;
  const uint token = item_index() / (runs * heads) % TOKENS, sequence = item_index() / (runs * heads) / TOKENS;
  const uint position = extents(sequence, 1)[0] - TOKENS + token, row = extents(sequence, 0)[0] + position;

  const bool turns = pair < PAIRS && head < QUERY_HEADS + KEY_HEADS, apart = turns && INTERLEAVED == 0;
  const uint places[] = uint[2](apart ? pair : 2 * pair, apart ? pair + PAIRS : 2 * pair + LANES);
  float features[2][LANES];
  EACH(side, 2) features[side] = read_features(sequence, head, token, places[side]);
#ifdef gains_LANES
  if (head < QUERY_HEADS + KEY_HEADS) {
    // The threads of a head all read the whole of it, at once, and need not meet.
    float squares = 0;
    EACH(step, HEAD_SIZE / LANES) {
      const Run run = read_features(sequence, head, token, step * LANES);
      EACH(lane, LANES) squares += run[lane] * run[lane];
    }
    const float scale = inversesqrt(squares / HEAD_SIZE + EPSILON);
    EACH(side, 2) {
      const Run factors = gains(head < QUERY_HEADS ? 0 : 1, places[side]);
      EACH(lane, LANES) features[side][lane] *= scale * factors[lane];
    }
  }
#endif
#if PAIRS > 0
  if (turns) {
    const Run cosines = angles(position, pair), sines = angles(position, PAIRS + pair);
    EACH(lane, LANES) {
      const uint first = INTERLEAVED == 1 ? 2 * lane : lane, second = first + (INTERLEAVED == 1 ? 1 : LANES);
      const float x = features[first / LANES][first % LANES], y = features[second / LANES][second % LANES];
      features[first / LANES][first % LANES] = x * cosines[lane] - y * sines[lane];
      features[second / LANES][second % LANES] = y * cosines[lane] + x * sines[lane];
    }
  }
#endif
  EACH(side, 2) write_features(sequence, head, token, row, places[side], features[side]);
}
