// Flash attention with an online softmax: result = softmax(score(queries keysᵀ)) values, for a tile of rows and one
// block of keys after another. Scores and weights only pass through shared memory. Each row keeps its greatest score so
// far, and rescales its accumulators when that grows.
//
// Subgroups, or threads in the scalar tier, stand in a grid of SUBGROUPS_M by SUBGROUPS_N for both matmuls, with
// FRAGMENTS_M by FRAGMENTS_N fragments of scores each. In between, ROW_GROUP_SIZE threads share each row. Also expects
// HEAD_SIZE and VALUE_HEAD_SIZE, each with a PADDED_ twin, and the macros of fragments.glsl and attention_masking.glsl.
// Where LEAN is defined, nothing is fetched ahead, which spares the registers that it would wait in.

const uint tile_m = SUBGROUPS_M * FRAGMENTS_M * FRAGMENT_M;
const uint block_keys = SUBGROUPS_N * FRAGMENTS_N * FRAGMENT_N;
const uint result_fragments = (PADDED_VALUE_HEAD_SIZE / FRAGMENT_N + SUBGROUPS_N - 1) / SUBGROUPS_N;

// Rows are padded by one word so that a column of the tile falls in different banks.
const uint head_words = PADDED_HEAD_SIZE / WORD_LANES, head_pitch = head_words + 1;
const uint value_words = PADDED_VALUE_HEAD_SIZE / WORD_LANES, value_pitch = value_words + 1;
const uint weight_words = block_keys / WORD_LANES, weight_pitch = weight_words + 1;
const uint score_pitch = block_keys / 4 + 1, result_pitch = PADDED_VALUE_HEAD_SIZE / 4 + 1;

// The weights take the place of the keys, and each row's factor that of its first scores.
const uint keys_start = tile_m * head_pitch;
const uint values_start = keys_start + max(block_keys * head_pitch, tile_m* weight_pitch);
const uint scores_start = values_start + block_keys * value_pitch;
shared uvec4 stage[max(scores_start + tile_m * score_pitch, tile_m* result_pitch)];

#include "fragments.glsl"

// The greatest score, and the sum of the weights.
#define Partial vec2
#define MEMBER_STRIDE 1
Partial combine(Partial a, Partial b) { return Partial(max(a.x, b.x), a.y + b.y); }
#include "attention_operands.glsl"
#include "row_group.glsl"

Accumulator sums[FRAGMENTS_M * result_fragments];
Partial own;

uint subgroup_row(uint i) { return (i * SUBGROUPS_M + thread_index() / SUBGROUP_THREADS / SUBGROUPS_N) * FRAGMENT_M; }
uint subgroup_column(uint j) {
  return (j * SUBGROUPS_N + thread_index() / SUBGROUP_THREADS % SUBGROUPS_N) * FRAGMENT_N;
}
bool has_result(uint j) {
  return (j + 1) * SUBGROUPS_N * FRAGMENT_N <= PADDED_VALUE_HEAD_SIZE || subgroup_column(j) < PADDED_VALUE_HEAD_SIZE;
}

void stage_scores() {
  Accumulator scores[FRAGMENTS_M * FRAGMENTS_N];
  EACH(fragment, FRAGMENTS_M * FRAGMENTS_N) scores[fragment] = Accumulator(0);
  for (uint word = 0; word < head_words; word += FRAGMENT_K / WORD_LANES) {
    Left lefts[FRAGMENTS_M];
    EACH(i, FRAGMENTS_M) lefts[i] = load_left(subgroup_row(i) * head_pitch + word, head_pitch);
    EACH(j, FRAGMENTS_N) {
      const Right right = load_right(key_start(subgroup_column(j)) + word, head_pitch, block_keys);
      EACH(i, FRAGMENTS_M) scores[i * FRAGMENTS_N + j] = multiply_add(lefts[i], right, scores[i * FRAGMENTS_N + j]);
    }
  }
  EACH(i, FRAGMENTS_M) EACH(j, FRAGMENTS_N) {
    stage_accumulator(scores[i * FRAGMENTS_N + j],
                      scores_start + subgroup_row(i) * score_pitch + subgroup_column(j) / 4, score_pitch);
  }
}

void stage_weights(uint first_key) {
  const uint row = thread_index() / ROW_GROUP_SIZE, member = thread_index() % ROW_GROUP_SIZE,
             row_start = scores_start + row * score_pitch;
  float weights[weight_words / ROW_GROUP_SIZE][WORD_LANES];
  const ivec2 seen = keys_seen(first_m + row);
  float greatest = own.x;
  EACH(turn, weight_words / ROW_GROUP_SIZE) EACH(four, WORD_LANES / 4) {
    const uint column = (turn * ROW_GROUP_SIZE + member) * WORD_LANES + four * 4;
    const vec4 products = unpack_sums(stage[row_start + column / 4]);
    EACH(lane, 4) {
      const uint key = first_key + column + lane;
      const float scored = score(SCORES_AT(min(first_m + row, ROWS - 1), key), float[1](products[lane]))[0];
      weights[turn][four * 4 + lane] = int(key) >= seen.x && int(key) < seen.y ? scored : -INFINITY;
      greatest = max(greatest, weights[turn][four * 4 + lane]);
    }
  }
  greatest = across_row_group(Partial(greatest, 0)).x;
  const float factor = exp(own.x - greatest);
  own = Partial(greatest, own.y * factor);
  EACH(turn, weight_words / ROW_GROUP_SIZE) {
    const uint word = turn * ROW_GROUP_SIZE + member;
    EACH(lane, WORD_LANES) {
      precise const float shifted = weights[turn][lane] - greatest;
      own.y += weights[turn][lane] = exp(shifted);
    }
    stage[keys_start + row * weight_pitch + word] = pack_word(weights[turn]);
    if (word * WORD_LANES < FRAGMENT_N) {
      EACH(four, WORD_LANES / 4) stage[row_start + word * WORD_LANES / 4 + four] = floatBitsToUint(vec4(factor));
    }
  }
}

void add_values() {
  EACH(i, FRAGMENTS_M) {
    const Accumulator factors = load_accumulator(scores_start + subgroup_row(i) * score_pitch, score_pitch);
    EACH(j, result_fragments) sums[i * result_fragments + j] *= factors;
  }
  for (uint key = 0; key < block_keys; key += FRAGMENT_K) {
    Left lefts[FRAGMENTS_M];
    EACH(i, FRAGMENTS_M)
    lefts[i] = load_left(keys_start + subgroup_row(i) * weight_pitch + key / WORD_LANES, weight_pitch);
    EACH(j, result_fragments) {
      if (has_result(j)) {
        const Right right =
            load_right_across(values_start + key * value_pitch + subgroup_column(j) / WORD_LANES, value_pitch);
        EACH(i, FRAGMENTS_M)
        sums[i * result_fragments + j] = multiply_add(lefts[i], right, sums[i * result_fragments + j]);
      }
    }
  }
}

void store_tile() {
  EACH(i, FRAGMENTS_M) EACH(j, result_fragments) {
    const uint word = subgroup_row(i) * result_pitch + subgroup_column(j) / 4;
    if (has_result(j)) stage_accumulator(sums[i * result_fragments + j], word, result_pitch);
  }
  const float total = across_row_group(own).y;
  barrier();
  const uint row = thread_index() / ROW_GROUP_SIZE;
  if (first_m + row >= ROWS) return;
  const float factor = finish_row(first_m + row, own.x, total, thread_index() % ROW_GROUP_SIZE == 0);
  for (uint column = thread_index() % ROW_GROUP_SIZE * target_LANES; column < VALUE_HEAD_SIZE;
       column += ROW_GROUP_SIZE * target_LANES) {
    float results[] = staged_sums(row * result_pitch, column);
    EACH(lane, target_LANES) results[lane] = normalized(results[lane], factor);
    store_row(first_m + row, column, results);
  }
}

#ifdef LEAN
// Moves a matrix from memory into the stage, with no more than four words in a thread's registers.
#define STAGE_WORDS(rows, words, FROM, TO)                                                                      \
  [[dont_unroll]] for (uint first = thread_index(); first < rows * words; first += 4 * THREADS) {               \
    uvec4 held[4];                                                                                              \
    EACH(turn, min(SHARE(rows, words), 4)) {                                                                    \
      const uint item = min(first + turn * THREADS, rows * words - 1), row = item / words, word = item % words; \
      held[turn] = FROM;                                                                                        \
    }                                                                                                           \
    EACH(turn, min(SHARE(rows, words), 4)) {                                                                    \
      const uint item = first + turn * THREADS, row = item / words, word = item % words;                        \
      if (row < rows) stage[TO + word] = held[turn];                                                            \
    }                                                                                                           \
  }

void add_blocks() {
  EACH(fragment, FRAGMENTS_M * result_fragments) sums[fragment] = Accumulator(0);
  own = Partial(lowest_score, 0);
  if (key_begin >= key_end) return;
  STAGE_WORDS(tile_m, head_words, query_word(first_m + row, word * WORD_LANES), row * head_pitch);
  [[dont_unroll]] for (uint first_key = key_begin; first_key < key_end; first_key += block_keys) {
    STAGE_WORDS(block_keys, head_words, key_word(first_key + row, word * WORD_LANES), key_start(row));
    STAGE_WORDS(block_keys, value_words, value_word(first_key + row, word * WORD_LANES),
                values_start + row * value_pitch);
    barrier();
    stage_scores();
    barrier();
    stage_weights(first_key);
    barrier();
    add_values();
    barrier();
  }
}
#else
void add_blocks() {
  uvec4 own_queries[SHARE(tile_m, head_words)];
  EACH_WORD(tile_m, head_words, own_queries[fetch] = query_word(first_m + row, word * WORD_LANES));
  EACH(fragment, FRAGMENTS_M * result_fragments) sums[fragment] = Accumulator(0);
  // The greatest starts finite, so that scores of minus infinity weigh zero and not NaN.
  own = Partial(lowest_score, 0);

  // Each block travels from memory while the previous one is worked on.
  [[dont_unroll]] for (uint next_key = key_begin; next_key < key_end + block_keys; next_key += block_keys) {
    if (next_key > key_begin) {
      stage_keys();
      stage_values();
      barrier();
    }
    if (next_key < key_end) {
      fetch_keys(next_key);
      fetch_values(next_key);
    }
    if (next_key == key_begin) {
      if (next_key < key_end) EACH_WORD(tile_m, head_words, stage[row * head_pitch + word] = own_queries[fetch]);
      continue;
    }
    stage_scores();
    barrier();
    stage_weights(next_key - block_keys);
    barrier();
    add_values();
    barrier();
  }
}
#endif

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  find_tile();
  do add_blocks();
  while (takes_all_keys_again(own.x));
  store_tile();
}
