// The operands of attention, a word at a time, and their way into shared memory.

uint batch, first_m;

#define FIND_QUERY(k) const bool found = (k) < DEPTH && row < QUERIES
#define FIND_KEY(k) const bool found = (k) < DEPTH && row < KEYS
#define FIND_VALUE(k) const bool found = (k) < WIDTH && row < KEYS
#define AT(k) batch, row, k

uvec4 query_word(uint row, uint k) {
#if queries_HALVES && COOPERATIVE
  STORED_WORD(queries, FIND_QUERY, AT);
#else
  ASSEMBLED_WORD(queries, FIND_QUERY, AT);
#endif
}

uvec4 key_word(uint row, uint k) {
#if keys_HALVES && COOPERATIVE
  STORED_WORD(keys, FIND_KEY, AT);
#else
  ASSEMBLED_WORD(keys, FIND_KEY, AT);
#endif
}

uvec4 value_word(uint row, uint k) {
#if contents_HALVES && COOPERATIVE
  STORED_WORD(contents, FIND_VALUE, AT);
#else
  ASSEMBLED_WORD(contents, FIND_VALUE, AT);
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

uvec4 next_keys[SHARE(block_keys, depth_words)], next_values[SHARE(block_keys, width_words)];

void fetch_block(uint first_key) {
  EACH_WORD(block_keys, depth_words, next_keys[fetch] = key_word(first_key + row, word * WORD_LANES));
  EACH_WORD(block_keys, width_words, next_values[fetch] = value_word(first_key + row, word * WORD_LANES));
}

uint key_start(uint row) { return keys_start + staged_row(row, block_keys) * depth_pitch; }

void stage_block() {
  EACH_WORD(block_keys, depth_words, stage[key_start(row) + word] = next_keys[fetch]);
  EACH_WORD(block_keys, width_words, stage[values_start + row * width_pitch + word] = next_values[fetch]);
}
