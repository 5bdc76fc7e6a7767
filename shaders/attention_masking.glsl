// Which rows a workgroup of flash attention has, which keys they see, and their scores.
//
// A row is one query of one head. The GROUP heads that share a key-value head take turns along the rows, so a tile
// reads its keys once for all of them, and is full even with few queries. Query `i` stands at position `i + offset`
// among the keys.
//
// Run time: QUERIES, KEYS, KV_HEADS, ALL_KV_HEADS, TILES_M, OFFSET, WINDOW, HIDDEN_BELOW. Compiled in: GROUP and the
// flags
//   CAUSAL, WINDOWED  a query sees no key after its position; only the last WINDOW up to there
//   LENGTHS           `lengths` says how many keys each sequence has
//   QUERIES_LAST      the queries are the last of a sequence's keys, whatever OFFSET is
//   SKIP_ONLY         CAUSAL and WINDOWED only say where `score` gives far less than HIDDEN_BELOW
// and SPLITS, among how many workgroups the keys of a tile are split. Each of several stores its sums as they are, with
// their `statistics`, for attention_splits.comp.

#include "attention_normalizer.glsl"

#define ROWS (QUERIES * GROUP)

uint batch, kv_head, first_m, split;
int offset;
// The keys that some row of the tile may see. All others are skipped.
uint key_begin, key_end;
// Where the sequence has its first key, if all share a pool: the operand `starts`.
uint pool_start = 0;

uint query_of(uint row) { return row / GROUP; }
uint head_of(uint row) { return kv_head * GROUP + row % GROUP; }

void find_tile() {
  split = workgroup_index() % SPLITS;
  // Under causality the last tiles have the most work, so those of all heads start first.
  const uint index = workgroup_index() / SPLITS, turn = CAUSAL == 1 ? ALL_KV_HEADS : TILES_M;
  const uint outer = divided(index, turn), inner = index - outer * turn, head = CAUSAL == 1 ? inner : outer;
  first_m = (CAUSAL == 1 ? TILES_M - 1 - outer : inner) * tile_m;
  batch = divided(head, KV_HEADS);
  kv_head = head - batch * KV_HEADS;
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
#if SPLITS > 1
  const uint share = (key_end - key_begin + SPLITS * block_keys - 1) / (SPLITS * block_keys) * block_keys;
  key_begin = min(key_begin + split * share, key_end);
  key_end = min(key_begin + share, key_end);
#endif
}

// The coordinates of neighbouring scores, hidden or not. Keys past the last repeat it.
#define SCORES_AT(row, key) batch, head_of(row), query_of(row), min(key, KEYS - score_LANES)

// The first key that a row sees, and the one after its last. Rows past the last repeat it.
ivec2 keys_seen(uint row) {
  const int after = int(query_of(min(row, ROWS - 1))) + offset + 1;
  return ivec2(WINDOWED == 1 && SKIP_ONLY == 0 ? after - int(WINDOW) : 0,
               CAUSAL == 1 && SKIP_ONLY == 0 ? min(after, int(key_end)) : int(key_end));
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

// What a row's sums are multiplied by before they are stored. One of the row's threads `leads`.
float finish_row(uint row, float greatest, float total, bool leads) {
#if SPLITS > 1
  if (leads && row < ROWS) statistics_store(split, batch, head_of(row), query_of(row), 0, float[2](greatest, total));
  return 1;
#else
  return normalizer(head_of(min(row, ROWS - 1)), greatest, total);
#endif
}

// Neighbouring sums of a row of the stage.
float[target_LANES] staged_sums(uint first_word, uint column) {
  float some[target_LANES];
  EACH(lane, target_LANES) {
    some[lane] = unpack_sums(stage[first_word + column / 4 + lane / 4])[(target_LANES < 4 ? column + lane : lane) % 4];
  }
  return some;
}

void store_row(uint row, uint column, float results[target_LANES]) {
#if SPLITS > 1
  store_result(split, batch, head_of(row), query_of(row), column, results);
#else
  store_result(batch, head_of(row), query_of(row), column, results);
#endif
}
