// GEMV for a few rows and quantized weights, on cooperative matrices whose layout is known. Each subgroup has one
// fragment of columns, and its lanes decode spans of weights straight into that: see load_spans.glsl. SHARERS subgroups
// stand side by side as a slice, and stage a step of the left rows together. Slices take turns with the steps of K
// (sliced-K), and meet only at the end.
//
// Other subgroups fill the wait for memory. Fetching ahead, or more fragments, cost more in registers and code on an
// H100.
//
// Expects what gemv_operands.glsl does, the layouts as matmul_ring.glsl and matmul_sums.glsl describe them, with a span
// in the place of each word of an operand, and:
//   GUARDED       whether a step may reach past K
//   SCALED        whether the left rows may be too large for halves: see gemv_spans_left.glsl
//   USED_RESULTS  how many of a lane's elements of an accumulator may lie in the tile's rows

#include "gemv_operands.glsl"

const uint slices = SUBGROUPS / SHARERS, step_spans = CHUNK_K / WORD_LANES, turns = CHUNK_K / FRAGMENT_K;
#define SPANS (K / 64)
#define OWN_SLICE (gl_SubgroupID / SHARERS)

// The pitches leave no two lanes in one bank. At the end the stage holds all sums, in fours for each lane.
const uint span_pitch = 9, row_pitch = step_spans * span_pitch | 4, slice_words = TILE_M * row_pitch;
const uint fours = (USED_RESULTS + 3) / 4, slice_fours = fours * SHARERS * SUBGROUP_SIZE;
shared uvec4 stage[slices * max(slice_words, PRODUCTS* slice_fours)];

#include "fragments_cooperative.glsl"
#include "gemv_spans_left.glsl"

#define OWN(name) right_##name
#include "gemv_spans_weights.glsl"

#if PRODUCTS == 2
#define OWN(name) second_##name
#include "gemv_spans_weights.glsl"
#define BOTH(call) right_##call, second_##call
#else
#define BOTH(call) right_##call
#endif

void slice_barrier() {
#if SHARERS == 1
  controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
#else
  barrier();
#endif
}

void multiply_step(uint start) {
  fetch_left(start);
  BOTH(fetch(start));
  slice_barrier();
  stage_left(start);
  slice_barrier();
  if (GUARDED == 1 && start >= SPANS) return;
  EACH(word, 8) {
    Left lefts[turns];
    EACH(turn, turns) lefts[turn] = left_fragment(word, turn);
    BOTH(multiply(start, word, lefts));
  }
  BOTH(end_step());
}

// A thread finishes what one lane of each slice has in one of its fours.
const uint finishes = (fours + slices - 1) / slices;
epilogue_Operands operands[4 * finishes];

uint row_of(uint result) { return SUM_LANE_ROW(gl_SubgroupInvocationID) + SUM_ROW(result / SUM_COLUMNS); }

// The row and the column of a result. An element of the fragment that is outside the tile gets the row M.
uvec2 place_of(uint finish, uint index) {
  const uint result = (finish * slices + OWN_SLICE) * 4 + index;
  const uint column = SUM_LANE_COLUMN(gl_SubgroupInvocationID) + result % SUM_COLUMNS;
  return uvec2(result < USED_RESULTS && row_of(result) < TILE_M ? first_m + row_of(result) : M,
               first_n + gl_SubgroupID % SHARERS * FRAGMENT_N + column);
}

void fetch_operands() {
  EACH(finish, finishes) EACH(index, min(USED_RESULTS, 4)) {
    const uvec2 place = place_of(finish, index);
    if (place.x < M && place.y < N) operands[4 * finish + index] = epilogue_fetch(batch, place.x, place.y);
  }
}

void stage_sums(uint product, float sums[USED_RESULTS]) {
  EACH(four, fours) {
    vec4 values = vec4(0);
    EACH(index, min(USED_RESULTS, 4)) values[index] = sums[4 * four + index];
    const uint within = four * SHARERS * SUBGROUP_SIZE + thread_index() % (SHARERS * SUBGROUP_SIZE);
    stage[(OWN_SLICE * PRODUCTS + product) * slice_fours + within] = floatBitsToUint(values);
  }
}

void store_results(uint finish) {
  const uint item = finish * THREADS + thread_index();
  if (item >= slice_fours) return;
  vec4 totals[PRODUCTS];
  EACH(product, PRODUCTS) {
    totals[product] = vec4(0);
    EACH(slice, slices) totals[product] += unpack_sums(stage[(slice * PRODUCTS + product) * slice_fours + item]);
  }
  EACH(index, min(USED_RESULTS, 4)) {
    const uvec2 place = place_of(finish, index);
    if (place.x >= M || place.y >= N) continue;
    float own[PRODUCTS];
    EACH(product, PRODUCTS) own[product] = totals[product][index] * norm_factor(TILE_M == 1 ? 0 : place.x - first_m);
    target_store(batch, place.x, place.y, epilogue_finish(operands[4 * finish + index], gated(own)));
  }
}

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  find_tile();
  measure_branch();
  start_left();
  BOTH(start());
  fetch_operands();
  // All slices take every turn, since lavapipe counts a subgroup's barriers among the workgroup's.
  uint done = 0;
  [[dont_unroll]] do {
    multiply_step(done + OWN_SLICE * step_spans);
    done += slices * step_spans;
  } while (done < SPANS);
  share_squares();
  barrier();
  stage_sums(0, right_results());
#if PRODUCTS == 2
  stage_sums(1, second_results());
#endif
  barrier();
  EACH(finish, finishes) store_results(finish);
}
