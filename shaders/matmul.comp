// Tiled GEMM through shared memory, with prefetch into registers and optional split-K. With WINDOW it is a convolution,
// as an implicit GEMM. result[batch, m, n] = sum over k of left[batch, m, k] * right[batch, n, k].
//
// Expects the operands `left` and `right`, a result, the macros of fragments.glsl and matmul_order.glsl, and:
//   M, N, K            the sizes
//   SUBGROUPS_M, N, K  the grid in which a workgroup's subgroups stand. In the scalar tier each is a single thread
//   FRAGMENTS_M, N, K  the fragments that a subgroup multiplies in one step
//   PASS_FRAGMENTS     how many of its rows of accumulators leave through shared memory at once
//   UNROLLS            whether to prefetch
//   LEAN               if defined, only one step's fragments are loaded at a time
//   TOGETHER           whether the epilogue starts all its reads before the first store
//
// A workgroup makes one tile. Operands, and at the end the accumulators, pass through shared memory as words of 16
// bytes.

const uint tile_m = SUBGROUPS_M * FRAGMENTS_M * FRAGMENT_M;
const uint tile_n = SUBGROUPS_N * FRAGMENTS_N * FRAGMENT_N;
const uint tile_k = SUBGROUPS_K * FRAGMENTS_K * FRAGMENT_K;

// Rows are padded by one word so that a column of the tile falls in different banks.
const uint row_words = tile_k / WORD_LANES, pitch = row_words + 1;
const uint result_pitch = tile_n / 4 + 1;
// The accumulators of a large tile do not fit at once, and leave in passes of this many rows.
const uint pass_rows = PASS_FRAGMENTS * SUBGROUPS_M * FRAGMENT_M;
shared uvec4 stage[max((tile_m + tile_n) * pitch, SUBGROUPS_K * pass_rows * result_pitch)];

#include "fragments.glsl"
#include "matmul_operands.glsl"

// Each thread fetches the same word of every so many rows.
const uint rows_at_once = THREADS / row_words;
const uint left_fetches = (tile_m + rows_at_once - 1) / rows_at_once;
const uint right_fetches = (tile_n + rows_at_once - 1) / rows_at_once;
uint fetched_row(uint fetch) { return fetch * rows_at_once + thread_index() / row_words; }
bool has_row(uint fetch, uint rows) { return (fetch + 1) * rows_at_once <= rows || fetched_row(fetch) < rows; }

LeftRow left_rows[left_fetches];
uvec4 next_left[left_fetches], next_right[right_fetches];
Accumulator accumulators[FRAGMENTS_M * FRAGMENTS_N];

// Rows past the edge repeat the last one, since their results are never stored.
void fetch_step(uint first_k) {
  const uint k = first_k + thread_index() % row_words * WORD_LANES;
  EACH(fetch, left_fetches) {
    if (has_row(fetch, tile_m)) next_left[fetch] = left_word(batch, left_rows[fetch], k);
  }
  EACH(fetch, right_fetches) {
    const uint row = min(first_n + fetched_row(fetch), N - 1);
    if (has_row(fetch, tile_n)) next_right[fetch] = right_word(batch, row, k);
  }
}

uint right_start(uint row) { return (tile_m + staged_row(row, tile_n)) * pitch; }

void stage_step() {
  const uint word = thread_index() % row_words;
  EACH(fetch, left_fetches) {
    if (has_row(fetch, tile_m)) stage[fetched_row(fetch) * pitch + word] = next_left[fetch];
  }
  EACH(fetch, right_fetches) {
    if (has_row(fetch, tile_n)) stage[right_start(fetched_row(fetch)) + word] = next_right[fetch];
  }
}

void multiply_step(uvec3 subgroup) {
  // Left to the driver: a GPU's unrolls it, and lavapipe would take seconds to compile it unrolled.
#ifdef LEAN
  [[dont_unroll]]
#endif
  for (uint step = 0; step < FRAGMENTS_K; ++step) {
    const uint word = (step * SUBGROUPS_K + subgroup.z) * (FRAGMENT_K / WORD_LANES);
    Left lefts[FRAGMENTS_M];
    EACH(i, FRAGMENTS_M) lefts[i] = load_left((i * SUBGROUPS_M + subgroup.x) * FRAGMENT_M * pitch + word, pitch);
    EACH(j, FRAGMENTS_N) {
      const Right fragment = load_right(right_start((j * SUBGROUPS_N + subgroup.y) * FRAGMENT_N) + word, pitch, tile_n);
      EACH(i, FRAGMENTS_M)
      accumulators[i * FRAGMENTS_N + j] = multiply_add(lefts[i], fragment, accumulators[i * FRAGMENTS_N + j]);
    }
  }
}

// A step's operands travel from memory while the previous one's are multiplied. On an H100 a second stage of shared
// memory was slower, and so was fetching further ahead.
void multiply(uvec3 subgroup, uint first_k, uint last_k) {
#if UNROLLS
  fetch_step(first_k);
  stage_step();
  barrier();
  [[dont_unroll]] for (uint k = first_k + tile_k; k < last_k; k += tile_k) {
    fetch_step(k);
    multiply_step(subgroup);
    barrier();
    stage_step();
    barrier();
  }
  multiply_step(subgroup);
  barrier();
#else
  // Half the code, for a CPU, which has no wait to hide, and fewer registers.
  [[dont_unroll]] for (uint k = first_k; k < last_k; k += tile_k) {
    fetch_step(k);
    stage_step();
    barrier();
    multiply_step(subgroup);
    barrier();
  }
#endif
}

// Adds up the subgroups' shares of the staged rows, and stores them from row `pass_m` of the result on.
void store_pass(uint pass_m) {
  const uint row_items = tile_n / target_LANES, items = pass_rows * row_items, turns = (items + THREADS - 1) / THREADS;
  // With TOGETHER, all of the epilogue's reads start before the first store. Those past the edge repeat the last
  // elements, since a branch between two would make one wait for the other.
  const uint together = TOGETHER == 1 && turns <= 8 ? turns : 1;
  for (uint first_turn = 0; first_turn < turns; first_turn += together) {
    target_TYPE values[together][target_LANES];
    EACH(turn, together) {
      const uint item = min((first_turn + turn) * THREADS + thread_index(), items - 1);
      const uint row = item / row_items, column = item % row_items * target_LANES;
      RESULT_TYPE results[target_LANES];
      EACH(word, (target_LANES + 3) / 4) {
        Four total = Four(0);
        EACH(share, SUBGROUPS_K)
        total += unpack_sums(stage[(share * pass_rows + row) * result_pitch + column / 4 + word]);
        EACH(lane, min(target_LANES, 4)) results[word * 4 + lane] = total[target_LANES < 4 ? column % 4 + lane : lane];
      }
      values[turn] = epilogue(RESULT_AT(min(pass_m + row, M - 1), min(first_n + column, N - target_LANES)), results);
    }
    EACH(turn, together) {
      const uint item = (first_turn + turn) * THREADS + thread_index();
      const uint m = pass_m + item / row_items, n = first_n + item % row_items * target_LANES;
      if (item < items && m < M && n < N) target_store(RESULT_AT(m, n), values[turn]);
    }
  }
}

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  find_tile(tile_m, tile_n);
  const uint subgroup_index = thread_index() / SUBGROUP_THREADS;
  const uvec3 subgroup = uvec3(subgroup_index / SUBGROUPS_N % SUBGROUPS_M, subgroup_index % SUBGROUPS_N,
                               subgroup_index / (SUBGROUPS_N * SUBGROUPS_M));

  EACH(fetch, left_fetches) left_rows[fetch] = left_row(min(first_m + fetched_row(fetch), M - 1));
  EACH(fragment, FRAGMENTS_M * FRAGMENTS_N) accumulators[fragment] = Accumulator(0);

#ifdef SPLIT_K
  multiply(subgroup, split * SPLIT_K, min((split + 1) * SPLIT_K, K));
#else
  multiply(subgroup, 0, K);
#endif

  EACH(pass, FRAGMENTS_M / PASS_FRAGMENTS) {
    if (pass > 0) barrier();
    EACH(i, PASS_FRAGMENTS) EACH(j, FRAGMENTS_N) {
      const uint row = subgroup.z * pass_rows + (i * SUBGROUPS_M + subgroup.x) * FRAGMENT_M;
      const uint column = (j * SUBGROUPS_N + subgroup.y) * FRAGMENT_N;
      stage_accumulator(accumulators[(pass * PASS_FRAGMENTS + i) * FRAGMENTS_N + j], row * result_pitch + column / 4,
                        result_pitch);
    }
    barrier();
    store_pass(first_m + pass * pass_rows);
  }
}
