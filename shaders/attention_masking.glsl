// Which rows a workgroup of flash attention has, which keys they see, and their scores.
//
// A row is one query of one head. The GROUP heads that share a key-value head take turns along the rows, so a tile
// reads its keys once for all of them, and is full even with few queries. Query `i` stands at position `i + offset`
// among the keys.
//
// Run time: QUERIES, KEYS, KV_HEADS, TILES_M, OFFSET, WINDOW, HIDDEN_BELOW. Compiled in: GROUP and the flags
//   CAUSAL, WINDOWED  a query sees no key after its position; only the last WINDOW up to there
//   LENGTHS           `lengths` says how many keys each sequence has
//   QUERIES_LAST      the queries are the last of a sequence's keys, whatever OFFSET is
//   SKIP_ONLY         CAUSAL and WINDOWED only say where `score` gives far less than HIDDEN_BELOW
//   SINKS             `sinks` has a score for each head that weighs on no value
//   EMPTY_ROWS        an `EmptyRows`

#define ROWS (QUERIES * GROUP)

uint batch, kv_head, first_m;
int offset;
// The keys that some row of the tile may see. All others are skipped.
uint key_begin, key_end;
// Where the sequence has its first key, if all share a pool: the operand `starts`.
uint pool_start = 0;

uint query_of(uint row) { return row / GROUP; }
uint head_of(uint row) { return kv_head * GROUP + row % GROUP; }

void find_tile() {
  const uint tile = workgroup_index() % TILES_M, head = workgroup_index() / TILES_M;
  batch = head / KV_HEADS;
  kv_head = head % KV_HEADS;
  // Under causality the last tiles have the most work, so they start first.
  first_m = (CAUSAL == 1 ? TILES_M - 1 - tile : tile) * tile_m;
#ifdef starts_LANES
  pool_start = starts(batch)[0];
#endif
#if LENGTHS
  int end = clamp(lengths(batch)[0], 0, int(KEYS));
#else
  int end = int(KEYS);
#endif
  offset = QUERIES_LAST == 1 ? end - int(QUERIES) : int(OFFSET);
  if (CAUSAL == 1) end = clamp(int(query_of(min(first_m + tile_m, ROWS) - 1)) + offset + 1, 0, end);
  key_end = end;
  key_begin = WINDOWED == 1 ? clamp(int(query_of(first_m)) + offset + 1 - int(WINDOW), 0, end) : 0;
}

// For a key before `key_end`. Minus infinity if it is hidden. Rows past the last repeat it.
float score_within(uint row, uint key, float product) {
  row = min(row, ROWS - 1);
  const float scored = score(batch, head_of(row), query_of(row), min(key, KEYS - 1), float[1](product))[0];
  const int distance = int(query_of(row)) + offset - int(key);
  const bool outside = (CAUSAL == 1 && distance < 0) || (WINDOWED == 1 && distance >= int(WINDOW));
  return SKIP_ONLY == 1 || !outside ? scored : -INFINITY;
}

float score_of(uint row, uint key, float product) {
  const float scored = score_within(row, key, product);
  return key < key_end ? scored : -INFINITY;
}

#if SKIP_ONLY
shared bool some_row_is_hidden;
#endif

// A mask of finite numbers hides nothing from a row whose every key it hides, as in left padding. If a thread has such
// a row, by its greatest score, the tile must start again with all keys. Every thread must call this.
bool takes_all_keys_again(float greatest) {
#if SKIP_ONLY
  if (key_begin == 0 && key_end == KEYS) return false;
  if (thread_index() == 0) some_row_is_hidden = false;
  barrier();
  if (greatest < HIDDEN_BELOW) some_row_is_hidden = true;
  barrier();
  if (!some_row_is_hidden) return false;
  key_begin = 0;
  key_end = KEYS;
  return true;
#else
  return false;
#endif
}

// What a row's accumulators are multiplied by, from its greatest score and the sum of its weights.
float normalizer(uint row, float greatest, float total) {
  if (total == 0) return EMPTY_ROWS == 0 ? NOT_A_NUMBER : 0;
#if SINKS
  total += exp(sinks(head_of(min(row, ROWS - 1)))[0] - greatest);
#endif
  return EMPTY_ROWS == 2 && isnan(total) ? 0 : 1 / total;
}

// Zero even where the accumulator is NaN.
float normalized(float sum, float factor) { return factor == 0 ? 0 : sum * factor; }
