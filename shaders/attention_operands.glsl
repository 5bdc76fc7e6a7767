// Reads queries, keys and values a word at a time, and stages them in shared memory. Rows past the end are zeros, so
// that whatever lies in the unfilled part of a cache does no harm.

#include "attention_masking.glsl"

#define FIND_QUERY(k) const bool found = (k) < HEAD_SIZE && row < ROWS
#define FIND_KEY(k) const bool found = (k) < HEAD_SIZE && row < key_end
#define FIND_VALUE(k) const bool found = (k) < VALUE_HEAD_SIZE && row < key_end
#define QUERY_AT(k) batch, head_of(row), query_of(row), k
#define KEY_AT(k) batch, kv_head, pool_start + row, k

uvec4 query_word(uint row, uint k) {
#if queries_HALVES && COOPERATIVE
  STORED_WORD(queries, FIND_QUERY, QUERY_AT);
#else
  ASSEMBLED_WORD(queries, FIND_QUERY, QUERY_AT);
#endif
}

uvec4 key_word(uint row, uint k) {
#if keys_HALVES && COOPERATIVE
  STORED_WORD(keys, FIND_KEY, KEY_AT);
#else
  ASSEMBLED_WORD(keys, FIND_KEY, KEY_AT);
#endif
}

uvec4 value_word(uint row, uint k) {
#if values_HALVES && COOPERATIVE
  STORED_WORD(values, FIND_VALUE, KEY_AT);
#else
  ASSEMBLED_WORD(values, FIND_VALUE, KEY_AT);
#endif
}

// This thread's share of a matrix of words.
#define SHARE(rows, words) (((rows) * (words) + THREADS - 1) / THREADS)
#define EACH_WORD(rows, words, DO)                                     \
  EACH(fetch, SHARE(rows, words)) {                                    \
    const uint item = fetch * THREADS + thread_index();                \
    const uint row = item / (words), word = item % (words);            \
    if ((fetch + 1) * THREADS <= (rows) * (words) || row < (rows)) DO; \
  }

uvec4 next_keys[SHARE(block_keys, head_words)], next_values[SHARE(block_keys, value_words)];

void fetch_keys(uint first_key) {
  EACH_WORD(block_keys, head_words, next_keys[fetch] = key_word(first_key + row, word * WORD_LANES));
}

void fetch_values(uint first_key) {
  EACH_WORD(block_keys, value_words, next_values[fetch] = value_word(first_key + row, word * WORD_LANES));
}

uint key_start(uint row) { return keys_start + staged_row(row, block_keys) * head_pitch; }

void stage_keys() { EACH_WORD(block_keys, head_words, stage[key_start(row) + word] = next_keys[fetch]); }

void stage_values() {
  EACH_WORD(block_keys, value_words, stage[values_start + row * value_pitch + word] = next_values[fetch]);
}
