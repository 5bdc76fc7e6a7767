// Flash attention with an online softmax, on cooperative matrices whose layout is known. Subgroups stand in a grid of
// SUBGROUPS_M by SUBGROUPS_N, and each has FRAGMENTS_M fragments of rows and FRAGMENTS_N of a block's keys. Queries,
// scores, maxima, weights and accumulators never leave its registers, so subgroups meet only to share a block of keys
// and values, and at the end to join what those along N have made of a row.
//
// Expects HEAD_SIZE and VALUE_HEAD_SIZE, each with a PADDED_ twin, the macros of fragments.glsl and
// attention_masking.glsl, and:
//   SUM_ROWS, SUM_COLUMNS  what a lane has of an accumulator, at SUM_ELEMENT(row * SUM_COLUMNS + column). It has the
//                          same of a left operand, at LEFT_ELEMENT of that
//   SUM_LANE_ROW(lane), SUM_ROW(row), SUM_LANE_COLUMN(lane), SUM_COLUMN(column)  where that lies in the fragment
//   ROW_LANES              the bits in which the lanes that share a row differ
//   SCORE_SCALE            a positive factor that `score` leaves to the exponential
//   AHEAD                  whether keys and values each have a whole iteration to arrive, or only half of one
//   PLAIN_BLOCKS, EDGE_BLOCKS  whether there is a loop for blocks in which no key is hidden, and one for any block
//   PASS_FRAGMENTS         how many fragments of its results a subgroup turns into whole words at once
//   ALL_ROWS(DO), ALL_PASSES(DO)  DO(i, r) and DO(i, pass) for each, written out. A loop with a shuffle or a barrier
//                          may stay rolled, and every array that it touches then goes to memory

const uint tile_m = SUBGROUPS_M * FRAGMENTS_M * FRAGMENT_M, block_keys = SUBGROUPS_N * FRAGMENTS_N * FRAGMENT_N;
const uint head_fragments = PADDED_HEAD_SIZE / FRAGMENT_K, result_fragments = PADDED_VALUE_HEAD_SIZE / FRAGMENT_N;

// Rows are padded by one word so that a column of the tile falls in different banks.
const uint head_words = PADDED_HEAD_SIZE / WORD_LANES, head_pitch = head_words + 1;
const uint value_words = PADDED_VALUE_HEAD_SIZE / WORD_LANES, value_pitch = value_words + 1;
const uint keys_start = 0, values_start = block_keys * head_pitch;
const uint pass_columns = PASS_FRAGMENTS * FRAGMENT_N, result_pitch = pass_columns / 4 + 1;
const uint result_words = FRAGMENT_M * result_pitch;
shared uvec4 stage[max(values_start + block_keys * value_pitch, SUBGROUPS_M * SUBGROUPS_N * result_words)];

#include "across_lanes.glsl"
#include "fragments.glsl"

// After the fragments, whose words it fetches.
#include "attention_operands.glsl"

#define EACH_ROW(i, r) EACH(i, FRAGMENTS_M) EACH(r, SUM_ROWS)
#define SUM_AT(r, c) SUM_ELEMENT((r) * SUM_COLUMNS + (c))

Left own_queries[FRAGMENTS_M * head_fragments];
Accumulator scores[FRAGMENTS_M * FRAGMENTS_N], sums[FRAGMENTS_M * result_fragments];
// The greatest score of each row so far, and the sum of the weights that this lane has of it.
float greatest[FRAGMENTS_M * SUM_ROWS], totals[FRAGMENTS_M * SUM_ROWS];
// What this subgroup's sums count for, among those along N.
float shares[FRAGMENTS_M * SUM_ROWS];

uint along_m() { return gl_SubgroupID / SUBGROUPS_N; }
uint along_n() { return gl_SubgroupID % SUBGROUPS_N; }
bool leads_row() { return (gl_SubgroupInvocationID & ROW_LANES) == 0; }
uint own_keys() { return along_n() * FRAGMENTS_N * FRAGMENT_N; }
uint first_row() { return first_m + along_m() * FRAGMENTS_M * FRAGMENT_M; }
uint row_at(uint i, uint r) {
  return first_row() + i * FRAGMENT_M + SUM_LANE_ROW(gl_SubgroupInvocationID) + SUM_ROW(r);
}
uint column_at(uint j, uint c) { return j * FRAGMENT_N + SUM_LANE_COLUMN(gl_SubgroupInvocationID) + SUM_COLUMN(c); }

// Rows past the last repeat it.
void load_queries() {
  EACH_ROW(i, r) EACH(j, head_fragments) EACH(run, SUM_COLUMNS / queries_LANES) {
    const uint row = min(row_at(i, r), ROWS - 1), column = column_at(j, run * queries_LANES);
    const bool found = (j + 1) * FRAGMENT_K <= HEAD_SIZE || column < HEAD_SIZE;
    const float some[] = queries(batch, head_of(row), query_of(row), found ? column : 0);
    EACH(lane, queries_LANES) {
      const uint element = LEFT_ELEMENT(r * SUM_COLUMNS + run * queries_LANES + lane);
      own_queries[i * head_fragments + j][element] = float16_t(found ? some[lane] : 0);
    }
  }
}

void multiply_keys() {
  EACH(fragment, FRAGMENTS_M * FRAGMENTS_N) scores[fragment] = Accumulator(0);
  EACH(step, head_fragments) EACH(j, FRAGMENTS_N) {
    const uint word = key_start(own_keys() + j * FRAGMENT_N) + step * FRAGMENT_K / WORD_LANES;
    const Right right = load_right(word, head_pitch, block_keys);
    EACH(i, FRAGMENTS_M) {
      scores[i * FRAGMENTS_N + j] =
          multiply_add(own_queries[i * head_fragments + step], right, scores[i * FRAGMENTS_N + j]);
    }
  }
}

// All reads start before the first score is made.
void make_scores(uint first_key) {
  const uint runs = SUM_COLUMNS / score_LANES, row_runs = FRAGMENTS_N * runs;
  score_Operands fetched[FRAGMENTS_M * SUM_ROWS * row_runs];
  EACH(index, FRAGMENTS_M * SUM_ROWS * row_runs) {
    const uint row = min(row_at(index / row_runs / SUM_ROWS, index / row_runs % SUM_ROWS), ROWS - 1);
    fetched[index] =
        score_fetch(SCORES_AT(row, first_key + column_at(index / runs % FRAGMENTS_N, index % runs * score_LANES)));
  }
  EACH_ROW(i, r) EACH(j, FRAGMENTS_N) EACH(run, runs) {
    float some[score_LANES];
    EACH(lane, score_LANES) some[lane] = scores[i * FRAGMENTS_N + j][SUM_AT(r, run * score_LANES + lane)];
    const float made[] = score_finish(fetched[(i * SUM_ROWS + r) * row_runs + j * runs + run], some);
    EACH(lane, score_LANES) scores[i * FRAGMENTS_N + j][SUM_AT(r, run * score_LANES + lane)] = made[lane];
  }
}

void hide_scores(uint first_key) {
  EACH_ROW(i, r) {
    const ivec2 seen = keys_seen(row_at(i, r)) - int(first_key + column_at(0, 0));
    EACH(j, FRAGMENTS_N) EACH(c, SUM_COLUMNS) {
      const int key = int(j * FRAGMENT_N + SUM_COLUMN(c));
      const bool hidden = key >= seen.y || (WINDOWED == 1 && key < seen.x);
      scores[i * FRAGMENTS_N + j][SUM_AT(r, c)] = hidden ? -INFINITY : scores[i * FRAGMENTS_N + j][SUM_AT(r, c)];
    }
  }
}

float weight_of(float score, float most) {
  precise const float shifted = score - most;
  return exp2(shifted * (SCORE_SCALE * 1.44269504));
}

Left weights[FRAGMENTS_M * FRAGMENTS_N];

void weigh_row(uint i, uint r) {
  const uint row = i * SUM_ROWS + r;
  float most = greatest[row];
  EACH(j, FRAGMENTS_N) EACH(c, SUM_COLUMNS) most = max(most, scores[i * FRAGMENTS_N + j][SUM_AT(r, c)]);
  ACROSS_LANES(most, max, ROW_LANES);
  const float factor = weight_of(greatest[row], most);
  greatest[row] = most;
  totals[row] *= factor;
  EACH(j, result_fragments) EACH(c, SUM_COLUMNS) sums[i * result_fragments + j][SUM_AT(r, c)] *= factor;
  EACH(j, FRAGMENTS_N) EACH(c, SUM_COLUMNS) {
    const float weight = weight_of(scores[i * FRAGMENTS_N + j][SUM_AT(r, c)], most);
    totals[row] += weight;
    weights[i * FRAGMENTS_N + j][LEFT_ELEMENT(r * SUM_COLUMNS + c)] = float16_t(weight);
  }
}

void add_values() {
  ALL_ROWS(weigh_row);
  EACH(step, FRAGMENTS_N) EACH(j, result_fragments) {
    const uint word = values_start + (own_keys() + step * FRAGMENT_K) * value_pitch + j * FRAGMENT_N / WORD_LANES;
    const Right right = load_right_across(word, value_pitch);
    EACH(i, FRAGMENTS_M) {
      sums[i * result_fragments + j] =
          multiply_add(weights[i * FRAGMENTS_N + step], right, sums[i * result_fragments + j]);
    }
  }
}

void start_blocks() {
  fetch_keys(key_begin);
  if (AHEAD == 1) fetch_values(key_begin);
}

// Keys and values travel from memory while the others are multiplied. There is no branch, which would cost a move for
// every score.
void add_block(uint first_key, bool edge) {
  barrier();
  AHEAD == 1 ? fetch_keys(first_key + block_keys) : fetch_values(first_key);
  multiply_keys();
  make_scores(first_key + own_keys());
  stage_values();
  barrier();
  AHEAD == 1 ? fetch_values(first_key + block_keys) : fetch_keys(first_key + block_keys);
  if (edge) hide_scores(first_key + own_keys());
  add_values();
  stage_keys();
}

void total_row(uint i, uint r) { ACROSS_LANES(totals[i * SUM_ROWS + r], apply_add, ROW_LANES); }

// Gives each row the greatest score of all subgroups along N, and the sum of all their weights.
void join_rows() {
  ALL_ROWS(total_row);
#if SUBGROUPS_N > 1
  EACH_ROW(i, r) {
    const uvec2 own = floatBitsToUint(vec2(greatest[i * SUM_ROWS + r], totals[i * SUM_ROWS + r]));
    if (leads_row()) stage[along_n() * tile_m + row_at(i, r) - first_m] = own.xyxy;
  }
  barrier();
  EACH_ROW(i, r) {
    const uint row = i * SUM_ROWS + r;
    vec2 all[SUBGROUPS_N];
    EACH(other, SUBGROUPS_N) all[other] = unpack_sums(stage[other * tile_m + row_at(i, r) - first_m]).xy;
    float most = all[0].x;
    EACH(other, SUBGROUPS_N) most = max(most, all[other].x);
    totals[row] = 0;
    EACH(other, SUBGROUPS_N) totals[row] += all[other].y * weight_of(all[other].x, most);
    shares[row] = weight_of(greatest[row], most);
    greatest[row] = most;
  }
  barrier();
#endif
}

// Returns the lowest maximum among this lane's rows, for `takes_all_keys_again`.
float add_blocks() {
  // The greatest starts finite, so that scores of minus infinity weigh zero and not NaN.
  EACH(row, FRAGMENTS_M * SUM_ROWS) greatest[row] = lowest_score, totals[row] = 0, shares[row] = 1;
  EACH(fragment, FRAGMENTS_M * result_fragments) sums[fragment] = Accumulator(0);
  stage_keys();
  uint first_key = key_begin;
#if PLAIN_BLOCKS && EDGE_BLOCKS
  const int plain_end = keys_seen(first_m).y - int(block_keys);
  [[dont_unroll]] for (; int(first_key) <= plain_end; first_key += block_keys)
    add_block(first_key, false);
#endif
  [[dont_unroll]] for (; first_key < key_end; first_key += block_keys)
    add_block(first_key, EDGE_BLOCKS == 1);
  barrier();
  join_rows();
  float least = INFINITY;
  EACH(row, FRAGMENTS_M * SUM_ROWS) least = min(least, greatest[row]);
  return least;
}

void meet() {
#if SUBGROUPS_N == 1
  subgroupBarrier();
#else
  barrier();
#endif
}

void store_pass(uint i, uint pass) {
  const uint row_items = pass_columns / target_LANES, members = SUBGROUPS_N * SUBGROUP_SIZE;
  if (i + pass > 0) meet();
  EACH(j, PASS_FRAGMENTS) {
    const uint word = gl_SubgroupID * result_words + j * FRAGMENT_N / 4;
    stage_accumulator(sums[i * result_fragments + pass * PASS_FRAGMENTS + j], word, result_pitch);
  }
  meet();
  for (uint item = thread_index() % members; item < FRAGMENT_M * row_items; item += members) {
    const uint row = first_row() + i * FRAGMENT_M + item / row_items, within = item % row_items * target_LANES;
    float results[target_LANES];
    EACH(lane, target_LANES) results[lane] = 0;
    EACH(other, SUBGROUPS_N) {
      const uint word = (along_m() * SUBGROUPS_N + other) * result_words + item / row_items * result_pitch;
      const float some[] = staged_sums(word, within);
      EACH(lane, target_LANES) results[lane] += some[lane];
    }
    if (row < ROWS && pass * pass_columns + within < VALUE_HEAD_SIZE)
      store_row(row, pass * pass_columns + within, results);
  }
}

void store_rows() {
  EACH_ROW(i, r) {
    const uint row = i * SUM_ROWS + r;
    const float most = max(greatest[row] * SCORE_SCALE, lowest_score);
    const float factor = finish_row(row_at(i, r), most, totals[row], leads_row() && along_n() == 0);
    EACH(j, result_fragments) EACH(c, SUM_COLUMNS) {
      const float sum = sums[i * result_fragments + j][SUM_AT(r, c)];
      sums[i * result_fragments + j][SUM_AT(r, c)] = normalized(sum * shares[row], factor);
    }
  }
  ALL_PASSES(store_pass);
}

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  find_tile();
  start_blocks();
  load_queries();
  while (takes_all_keys_again(add_blocks())) start_blocks();
  store_rows();
}
