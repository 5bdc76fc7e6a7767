// Register-tiled GEMM on cooperative matrices (tensor cores) whose layout is known, with optional split-K. With WINDOW
// it is a convolution, as an implicit GEMM. result[batch, m, n] = sum over k of left[batch, m, k] * right[batch, n, k].
//
// Operands go from memory straight into fragments, or through shared memory where several subgroups want the same. The
// rows of the right operand are so ordered that a lane's results are neighbours: the epilogue runs on the accumulators
// where they are, and they leave as whole words.
//
// Expects the operands `left` and `right`, a result, the macros of matmul_order.glsl, matmul_words.glsl,
// matmul_ring.glsl and matmul_sums.glsl, and:
//   M, N, K                the sizes
//   SUBGROUPS_M, N, K      the grid in which a workgroup's subgroups stand
//   CHUNKS, CHUNK_K        what a subgroup takes of K in a step
//   RING                   2 for a software pipeline, in which a step is fetched while the one before is multiplied

const uint tile_m = SUBGROUPS_M * left_FRAGMENTS * FRAGMENT_M, tile_n = SUBGROUPS_N * right_FRAGMENTS * FRAGMENT_N;
const uint tile_k = SUBGROUPS_K * CHUNKS * CHUNK_K, turns = CHUNK_K / FRAGMENT_K;
const uint run_fragments = SUM_RUN / SUM_COLUMNS, runs = right_FRAGMENTS / run_fragments;
// A lane's results, row by row, and the parts of them that are stored at once.
const uint results = left_FRAGMENTS * SUM_ROWS * runs * SUM_RUN, parts = results / target_LANES;

// The stage has two halves, which steps take in turn. At the end it holds the accumulators of the subgroups along K.
const uint left_share = left_SHARERS == 1 ? 0 : CHUNKS * left_FRAGMENTS * left_ROWS * left_ROW_WORDS * SUBGROUP_SIZE;
const uint right_share =
    right_SHARERS == 1 ? 0 : CHUNKS * right_FRAGMENTS * right_ROWS * right_ROW_WORDS * SUBGROUP_SIZE;
const uint stage_words = SUBGROUPS_K * (SUBGROUPS_M * left_share + SUBGROUPS_N * right_share);
shared uvec4 stage[max(max(2 * stage_words, SUBGROUPS_K == 1 ? 0 : THREADS * results / 4 / PASSES), 1)];

// This subgroup's place in the grid, its first row and column, and where its shares of the stage begin.
uint left_sharer, right_sharer, along_k, own_m, own_n, left_start, right_start;

#include "fragments_cooperative.glsl"
#include "matmul_order.glsl"
#include "matmul_words.glsl"

#ifdef SWAPPED
const bool swapped = true;
#else
const bool swapped = false;
#endif

#define OWN(name) left_##name
#define Fragment Left
#define INTERLEAVED !swapped
#include "matmul_ring.glsl"

#define OWN(name) right_##name
#define Fragment Right
#define INTERLEAVED swapped
#include "matmul_ring.glsl"

Accumulator sums[left_FRAGMENTS * right_FRAGMENTS];

void find_places() {
  find_tile(tile_m, tile_n);
  left_sharer = gl_SubgroupID % SUBGROUPS_N;
  right_sharer = gl_SubgroupID / SUBGROUPS_N % SUBGROUPS_M;
  along_k = SUBGROUPS_K == 1 ? 0 : gl_SubgroupID / (SUBGROUPS_N * SUBGROUPS_M);
  own_m = first_m + right_sharer * left_FRAGMENTS * FRAGMENT_M;
  own_n = first_n + left_sharer * right_FRAGMENTS * FRAGMENT_N;
  left_start = (along_k * SUBGROUPS_M + right_sharer) * left_share;
  right_start = SUBGROUPS_K * SUBGROUPS_M * left_share + (along_k * SUBGROUPS_N + left_sharer) * right_share;
#ifdef SPLIT_K
  first_k = min(split * SPLIT_K, K);
  last_k = min(first_k + SPLIT_K, K);
#else
  first_k = 0;
  last_k = K;
#endif
  steps = (last_k - first_k + tile_k - 1) / tile_k;
  first_k += along_k * CHUNKS * CHUNK_K;
}

void fetch_step(uint slot, uint step) {
  if (right_SHARERS > 1) right_fetch(slot, step);
  left_fetch(slot, step);
  if (right_SHARERS == 1) right_fetch(slot, step);
}

void share_step(uint slot, uint half_of_stage) {
  left_share_step(slot, half_of_stage);
  right_share_step(slot, half_of_stage);
}

void multiply_step(uint slot, uint half_of_stage) {
  EACH(chunk, CHUNKS) EACH(turn, turns) {
    Right rights[right_FRAGMENTS];
    EACH(j, right_FRAGMENTS) rights[j] = right_fragment(slot, half_of_stage, chunk * right_FRAGMENTS + j, turn);
    EACH(i, left_FRAGMENTS) {
      const Left fragment = left_fragment(slot, half_of_stage, chunk * left_FRAGMENTS + i, turn);
      EACH(j, right_FRAGMENTS)
      sums[i * right_FRAGMENTS + j] = multiply_add(fragment, rights[j], sums[i * right_FRAGMENTS + j]);
    }
  }
}

// A branch in this loop would cost a move for every accumulator, so steps come in whole rings.
void multiply() {
  EACH(fragment, left_FRAGMENTS * right_FRAGMENTS) sums[fragment] = Accumulator(0);
  if (RING == 2) share_step(0, 0);
  uint step = 0;
  [[dont_unroll]] do {
#if RING == 1
    fetch_step(0, step);
    share_step(0, step % 2);
    if (stage_words > 0) barrier();
    multiply_step(0, step % 2);
#else
    // Both steps are written out, with a barrier between them. Otherwise a compiler moves all reads to the top of the
    // loop, and waits for them at the bottom of the same iteration.
    EACH(slot, 2) {
      barrier();
      fetch_step(1 - slot, step + slot + 1);
      multiply_step(slot, slot);
      share_step(1 - slot, 1 - slot);
    }
#endif
    step += RING;
  } while (step < steps);
}

#include "matmul_sums.glsl"

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  find_places();
  left_find_rows();
  right_find_rows();
  if (RING == 2) fetch_step(0, 0);
  if (EARLY == 1) EACH(pass, PASSES) EACH(own, own_parts) fetch_operands(pass, own);
  multiply();
#if ROLLED
  store_rolled();
#else
  EACH(pass, PASSES) store_pass(pass);
#endif
}
