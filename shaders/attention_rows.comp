// Flash attention with an online softmax on cooperative matrices, for many queries. Each of SUBGROUPS_M subgroups has a
// fragment's rows to itself, and keeps their scores in its registers, so subgroups meet only to share a block of keys
// and values, which is FRAGMENTS_N fragments long. Also expects HEAD_SIZE and VALUE_HEAD_SIZE, each with a PADDED_
// twin, and the macros of fragments.glsl and attention_masking.glsl.

const uint tile_m = SUBGROUPS_M * FRAGMENT_M, block_keys = FRAGMENTS_N * FRAGMENT_N;
const uint result_fragments = PADDED_VALUE_HEAD_SIZE / FRAGMENT_N, result_pitch = PADDED_VALUE_HEAD_SIZE / 4 + 1;

// Rows are padded by one word so that a column of the tile falls in different banks. A subgroup's own rows hold its
// queries at first, and then whatever it passes among its threads.
const uint head_words = PADDED_HEAD_SIZE / WORD_LANES, head_pitch = head_words + 1;
const uint value_words = PADDED_VALUE_HEAD_SIZE / WORD_LANES, value_pitch = value_words + 1;
const uint own_pitch = max(max(head_words, block_keys / WORD_LANES), FRAGMENT_N / 4) + 1;
const uint keys_start = tile_m * own_pitch, values_start = keys_start + block_keys * head_pitch;
shared uvec4 stage[max(values_start + block_keys * value_pitch, tile_m* result_pitch)];
shared float row_values[tile_m];

#include "fragments.glsl"

// After the fragments, whose words it fetches.
#include "attention_operands.glsl"

#define EACH_ELEMENT(i) [[unroll]] for (int i = 0; i < rows.length(); ++i)
#define HalfSum coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>

uint first_row() { return gl_SubgroupID * FRAGMENT_M; }
uint own_start() { return first_row() * own_pitch; }

// A sum hides where its elements are. These two hold that, for all sums alike.
Accumulator rows, columns;
Left own_queries[PADDED_HEAD_SIZE / FRAGMENT_K];
// The greatest score of each row so far. It starts finite, so that scores of minus infinity weigh zero and not NaN.
Accumulator greatest, totals, sums[result_fragments];

void find_elements() {
  for (uint item = gl_SubgroupInvocationID; item < FRAGMENT_M * FRAGMENT_N / 4; item += SUBGROUP_THREADS) {
    const uint word = own_start() + item / (FRAGMENT_N / 4) * own_pitch + item % (FRAGMENT_N / 4);
    stage[word] = floatBitsToUint(vec4(4 * item + uvec4(0, 1, 2, 3)));
  }
  subgroupBarrier();
  rows = columns = load_accumulator(own_start(), own_pitch);
  EACH_ELEMENT(i) {
    const uint place = uint(rows[i]);
    rows[i] = first_row() + place / FRAGMENT_N;
    columns[i] = place % FRAGMENT_N;
  }
}

// Gives every element the maximum or the sum of its row.
Accumulator across_rows(Accumulator x, bool maximum) {
  stage_accumulator(x, own_start(), own_pitch);
  subgroupBarrier();
  for (uint row = first_row() + gl_SubgroupInvocationID; row < first_row() + FRAGMENT_M; row += SUBGROUP_THREADS) {
    vec4 four = unpack_sums(stage[row * own_pitch]);
    [[unroll]] for (uint word = 1; word < FRAGMENT_N / 4; ++word) {
      const vec4 more = unpack_sums(stage[row * own_pitch + word]);
      four = maximum ? max(four, more) : four + more;
    }
    row_values[row] = maximum ? max(max(four.x, four.y), max(four.z, four.w)) : four.x + four.y + four.z + four.w;
  }
  subgroupBarrier();
  EACH_ELEMENT(i) x[i] = row_values[uint(rows[i])];
  return x;
}

void add_block(uint first_key) {
  Accumulator scores[FRAGMENTS_N], most = greatest;
  EACH(j, FRAGMENTS_N) {
    scores[j] = Accumulator(0);
    EACH(step, PADDED_HEAD_SIZE / FRAGMENT_K) {
      const uint word = key_start(j * FRAGMENT_N) + step * FRAGMENT_K / WORD_LANES;
      scores[j] = multiply_add(own_queries[step], load_right(word, head_pitch, block_keys), scores[j]);
    }
    EACH_ELEMENT(i) {
      scores[j][i] = score_within(first_m + uint(rows[i]), first_key + j * FRAGMENT_N + uint(columns[i]), scores[j][i]);
    }
  }
  // Only the last block has keys past the end.
  [[dont_flatten]] if (first_key + block_keys > key_end) {
    EACH(j, FRAGMENTS_N) EACH_ELEMENT(i) {
      if (first_key + j * FRAGMENT_N + uint(columns[i]) >= key_end) scores[j][i] = -INFINITY;
    }
  }
  EACH(j, FRAGMENTS_N) EACH_ELEMENT(i) most[i] = max(most[i], scores[j][i]);
  most = across_rows(most, true);
  EACH_ELEMENT(i) {
    const float factor = exp(greatest[i] - most[i]);
    totals[i] *= factor;
    EACH(j, result_fragments) sums[j][i] *= factor;
    EACH(j, FRAGMENTS_N) {
      precise const float shifted = scores[j][i] - most[i];
      scores[j][i] = exp(shifted);
      totals[i] += scores[j][i];
    }
  }
  greatest = most;
  EACH(j, FRAGMENTS_N) {
    const uint word = own_start() + j * FRAGMENT_N / WORD_LANES;
    coopMatStore(HalfSum(scores[j]), stage, word, own_pitch, gl_CooperativeMatrixLayoutRowMajor);
  }
  subgroupBarrier();
  EACH(step, block_keys / FRAGMENT_K) {
    const Left weights = load_left(own_start() + step * FRAGMENT_K / WORD_LANES, own_pitch);
    EACH(j, result_fragments) {
      const uint word = values_start + step * FRAGMENT_K * value_pitch + j * FRAGMENT_N / WORD_LANES;
      sums[j] = multiply_add(weights, load_right_across(word, value_pitch), sums[j]);
    }
  }
}

// The first block has been fetched. Returns the least of this thread's greatest scores.
float add_blocks() {
  greatest = Accumulator(-3.4028234663852886e38);
  totals = Accumulator(0);
  EACH(j, result_fragments) sums[j] = Accumulator(0);

  // Each block travels from memory while the previous one is worked on.
  [[dont_unroll]] for (uint first_key = key_begin; first_key < key_end; first_key += block_keys) {
    stage_block();
    barrier();
    fetch_block(first_key + block_keys);
    add_block(first_key);
    barrier();
  }
  float least = INFINITY;
  EACH_ELEMENT(i) least = min(least, greatest[i]);
  return least;
}

void store_rows() {
  totals = across_rows(totals, false);
  EACH_ELEMENT(i) {
    const float factor = normalizer(first_m + uint(rows[i]), greatest[i], totals[i]);
    EACH(j, result_fragments) sums[j][i] = normalized(sums[j][i], factor);
  }
  barrier();
  EACH(j, result_fragments) stage_accumulator(sums[j], first_row() * result_pitch + j * FRAGMENT_N / 4, result_pitch);
  subgroupBarrier();
  const uint row_items = VALUE_HEAD_SIZE / target_LANES;
  for (uint item = gl_SubgroupInvocationID; item < FRAGMENT_M * row_items; item += SUBGROUP_THREADS) {
    const uint row = first_row() + item / row_items, column = item % row_items * target_LANES;
    float results[target_LANES];
    EACH(lane, target_LANES) {
      const vec4 four = unpack_sums(stage[row * result_pitch + (column + lane) / 4]);
      results[lane] = four[(target_LANES < 4 ? column + lane : lane) % 4];
    }
    if (first_m + row < ROWS) store_result(batch, head_of(first_m + row), query_of(first_m + row), column, results);
  }
}

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  find_tile();
  uvec4 fetched[SHARE(tile_m, head_words)];
  EACH_WORD(tile_m, head_words, fetched[fetch] = query_word(first_m + row, word * WORD_LANES));
  fetch_block(key_begin);
  find_elements();
  barrier();
  EACH_WORD(tile_m, head_words, stage[row * own_pitch + word] = fetched[fetch]);
  barrier();
  EACH(step, PADDED_HEAD_SIZE / FRAGMENT_K)
  own_queries[step] = load_left(own_start() + step * FRAGMENT_K / WORD_LANES, own_pitch);
  while (takes_all_keys_again(add_blocks())) fetch_block(key_begin);
  store_rows();
}
