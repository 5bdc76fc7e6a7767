// Separable resampling of `source` [outer, row, column, inner], both axes at once. An entry of `table` is a position
// and the bits of its weight; each output row has ROW_TAPS of them from ROW_ENTRIES on, and columns likewise. Expects a
// result, its ROWS, COLUMNS and WORDS, and COLUMNS_FIRST if neighbouring threads should take neighbouring columns.
// `source` may be a band, which begins at FIRST_ROW.

#if ROW_TAPS * COLUMN_TAPS <= 16
#define EACH_TAP EACH
#else
#define EACH_TAP(tap, count) for (uint tap = 0; tap < (count); ++tap)
#endif

// A tap of no weight adds nothing, even if it is not finite.
void add_tap(inout float sums[source_LANES], float x[source_LANES], int weight_bits) {
  const float weight = intBitsToFloat(weight_bits);
  if (weight != 0) EACH(lane, source_LANES) sums[lane] += weight * x[lane];
}

void main() {
  if (item_index() >= ITEMS) return;
  const uint line = item_index() / (COLUMNS * WORDS), within = item_index() % (COLUMNS * WORDS);
  const uint outer = line / ROWS, row = line % ROWS;
  const uint column = COLUMNS_FIRST == 1 ? within % COLUMNS : within / WORDS;
  const uint inner = (COLUMNS_FIRST == 1 ? within / COLUMNS : within % WORDS) * source_LANES;
  float sums[source_LANES];
  EACH(lane, source_LANES) sums[lane] = 0;
  EACH_TAP(row_tap, ROW_TAPS) {
    const int down[] = table(ROW_ENTRIES + row * ROW_TAPS + row_tap, 0);
    float along[source_LANES];
    EACH(lane, source_LANES) along[lane] = 0;
    EACH_TAP(column_tap, COLUMN_TAPS) {
      const int across[] = table(COLUMN_ENTRIES + column * COLUMN_TAPS + column_tap, 0);
      add_tap(along, source(outer, down[0] - FIRST_ROW, across[0], inner), across[1]);
    }
    add_tap(sums, along, down[1]);
  }
  store_result(outer, row, column, inner, sums);
}
