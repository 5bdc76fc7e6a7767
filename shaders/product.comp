// result[batch, m, n] = sum over k of left[batch, m, k] * right[batch, n, k], for matrix products and convolutions.
//
// A workgroup makes one tile. Its teams stand in a grid of TEAMS_M by TEAMS_N by TEAMS_K, and each sums FRAGMENTS_M by
// FRAGMENTS_N fragments over its share of K. The tier says what a team and a fragment are. Operands, and at the end the
// sums, pass through shared memory as words of 16 bytes.

const uint tile_m = TEAMS_M * FRAGMENTS_M * FRAGMENT_M;
const uint tile_n = TEAMS_N * FRAGMENTS_N * FRAGMENT_N;
const uint tile_k = TEAMS_K * FRAGMENTS_K * FRAGMENT_K;

// Rows are padded by one word so that a column of the tile falls in different banks.
const uint row_words = tile_k / WORD_LANES, pitch = row_words + 1;
const uint sum_pitch = tile_n / 4 + 1;
// The sums of a large tile do not fit at once, and leave in passes of this many rows.
const uint pass_rows = PASS_FRAGMENTS * TEAMS_M * FRAGMENT_M;
// With two STAGES, a step is staged while slower teams still multiply the previous one.
const uint stage_words = (tile_m + tile_n) * pitch;
shared uvec4 stage[max(STAGES * stage_words, TEAMS_K * pass_rows * sum_pitch)];

#include "fragments.glsl"
#include "product_operands.glsl"
#include "product_order.glsl"

// Each thread fetches the same word of every so many rows.
const uint rows_at_once = THREADS / row_words;
const uint left_fetches = (tile_m + rows_at_once - 1) / rows_at_once;
const uint right_fetches = (tile_n + rows_at_once - 1) / rows_at_once;
uint fetched_row(uint fetch) { return fetch * rows_at_once + thread_index() / row_words; }
bool has_row(uint fetch, uint rows) { return rows >= rows_at_once || fetched_row(fetch) < rows; }

LeftRow left_rows[left_fetches];
// The operands of the next AHEAD steps travel from memory while one step's are multiplied.
uvec4 next_left[AHEAD][left_fetches], next_right[AHEAD][right_fetches];
Sum sums[FRAGMENTS_M * FRAGMENTS_N];

// Rows past the edge repeat the last one, since their sums are never stored.
void fetch_step(uint slot, uint first_k) {
  const uint k = first_k + thread_index() % row_words * WORD_LANES;
  EACH(fetch, left_fetches) {
    if (has_row(fetch, tile_m)) next_left[slot][fetch] = left_word(batch, left_rows[fetch], k);
  }
  EACH(fetch, right_fetches) {
    const uint row = min(first_n + fetched_row(fetch), N - 1);
    if (has_row(fetch, tile_n)) next_right[slot][fetch] = right_word(batch, row, k);
  }
}

uint right_start(uint row) { return (tile_m + right_place(row, tile_n)) * pitch; }

void stage_step(uint slot, uint base) {
  const uint word = base + thread_index() % row_words;
  EACH(fetch, left_fetches) {
    if (has_row(fetch, tile_m)) stage[fetched_row(fetch) * pitch + word] = next_left[slot][fetch];
  }
  EACH(fetch, right_fetches) {
    if (has_row(fetch, tile_n)) stage[right_start(fetched_row(fetch)) + word] = next_right[slot][fetch];
  }
}

void multiply_step(uvec3 team, uint base) {
  // Left to the driver: a GPU's unrolls it, and lavapipe would take seconds to compile it unrolled.
  for (uint step = 0; step < FRAGMENTS_K; ++step) {
    const uint word = base + (step * TEAMS_K + team.z) * (FRAGMENT_K / WORD_LANES);
    Left lefts[FRAGMENTS_M];
    EACH(i, FRAGMENTS_M) lefts[i] = load_left((i * TEAMS_M + team.x) * FRAGMENT_M * pitch + word, pitch);
    EACH(j, FRAGMENTS_N) {
      const Right fragment = load_right(right_start((j * TEAMS_N + team.y) * FRAGMENT_N) + word, pitch, tile_n);
      EACH(i, FRAGMENTS_M) sums[i * FRAGMENTS_N + j] = multiply_add(lefts[i], fragment, sums[i * FRAGMENTS_N + j]);
    }
  }
}

void multiply(uvec3 team, uint first_k, uint last_k) {
  uint base = 0;
  [[dont_unroll]] for (uint turn_k = first_k; turn_k < last_k + AHEAD * tile_k; turn_k += AHEAD * tile_k) {
    EACH(slot, AHEAD) {
      const uint fetched_k = turn_k + slot * tile_k;
      const bool arrived = turn_k > first_k && (slot == 0 || fetched_k < last_k + AHEAD * tile_k);
      if (arrived) {
        stage_step(slot, base);
        barrier();
      }
      if (fetched_k < last_k) fetch_step(slot, fetched_k);
      if (arrived) {
        multiply_step(team, base);
        if (STAGES == 1) barrier();
        if (STAGES == 2) base = stage_words - base;
      }
    }
  }
  if (STAGES == 2) barrier();
}

// Adds up the teams' shares of the staged rows, and stores them from row `pass_m` of the result on.
void store_pass(uint pass_m) {
  const uint row_items = tile_n / target_LANES;
  for (uint turn = 0; turn < (pass_rows * row_items + THREADS - 1) / THREADS; ++turn) {
    const uint item = turn * THREADS + thread_index();
    const uint row = item / row_items, column = item % row_items * target_LANES;
    if (row >= pass_rows || pass_m + row >= M || first_n + column >= N) continue;
    RESULT_TYPE results[target_LANES];
    EACH(word, (target_LANES + 3) / 4) {
      Four total = Four(0);
      EACH(share, TEAMS_K) total += unpack_sums(stage[(share * pass_rows + row) * sum_pitch + column / 4 + word]);
      EACH(lane, min(target_LANES, 4)) results[word * 4 + lane] = total[target_LANES < 4 ? column % 4 + lane : lane];
    }
#ifdef PART_K
    store_result(part, IN_MEMORY_ORDER(batch, pass_m + row), first_n + column, results);
#else
    store_result(IN_MEMORY_ORDER(batch, pass_m + row), first_n + column, results);
#endif
  }
}

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  find_tile(tile_m, tile_n);
  const uint team_index = thread_index() / TEAM_THREADS;
  const uvec3 team = uvec3(team_index / TEAMS_N % TEAMS_M, team_index % TEAMS_N, team_index / (TEAMS_N * TEAMS_M));

  EACH(fetch, left_fetches) left_rows[fetch] = left_row(min(first_m + fetched_row(fetch), M - 1));
  EACH(fragment, FRAGMENTS_M * FRAGMENTS_N) sums[fragment] = Sum(0);

#ifdef PART_K
  multiply(team, part * PART_K, min((part + 1) * PART_K, K));
#else
  multiply(team, 0, K);
#endif

  EACH(pass, FRAGMENTS_M / PASS_FRAGMENTS) {
    if (pass > 0) barrier();
    EACH(i, PASS_FRAGMENTS) EACH(j, FRAGMENTS_N) {
      const uint row = team.z * pass_rows + (i * TEAMS_M + team.x) * FRAGMENT_M;
      const uint column = (j * TEAMS_N + team.y) * FRAGMENT_N;
      stage_sum(sums[(pass * PASS_FRAGMENTS + i) * FRAGMENTS_N + j], row * sum_pitch + column / 4, sum_pitch);
    }
    barrier();
    store_pass(first_m + pass * pass_rows);
  }
}
