// What the kernels of `GemvRows` share. A workgroup makes TILE_M by TILE_N results.
//
// Expects the operands `left` and `right`, a result, and M, N, K, TILES_M, TILES_N and the flag BATCHED. It may also
// have
//   EPSILON    the left rows pass an RMS norm
//   `gains`    factors along K
//   `experts`  the matrix of `right` for each of the batch
//   `second`   further weights: the result is `of_first` of the one matmul times `of_second` of the other
//   `stream`   the one left row is `joined` of `left` after an RMS norm with BRANCH_EPSILON, and is stored here

#ifdef second_LANES
#define PRODUCTS 2
#else
#define PRODUCTS 1
#endif
#ifdef SUBGROUP_SIZE
#define SHUFFLED SUBGROUP_SIZE
#else
#define SHUFFLED 1
#endif
#define SUBGROUPS (THREADS / SHUFFLED)

uint batch, matrix, first_m, first_n;

void find_tile() {
  // Neighbouring workgroups read the same weights, which the later ones find in the cache.
  const uint tile = workgroup_index() / TILES_M;
  batch = BATCHED == 1 ? tile / TILES_N : 0;
  first_m = workgroup_index() % TILES_M * TILE_M;
  first_n = (tile - batch * TILES_N) * TILE_N;
#ifdef experts_LANES
  matrix = experts(batch)[0];
#else
  matrix = batch;
#endif
}

float across_subgroup(float own) {
#ifdef SUBGROUP_SIZE
  [[unroll]] for (uint distance = 1; distance < SHUFFLED; distance *= 2)
    own += subgroupShuffleXor(own, distance);
#endif
  return own;
}

#ifdef stream_LANES
shared float branch_squares[SUBGROUPS];
float branch_scale;

void measure_branch() {
  float own = 0;
  for (uint k = thread_index() * left_LANES; k < K; k += THREADS * left_LANES) {
    const float run[] = left(0, 0, k);
    EACH(lane, left_LANES) own += run[lane] * run[lane];
  }
  own = across_subgroup(own);
  if (thread_index() % SHUFFLED == 0) branch_squares[thread_index() / SHUFFLED] = own;
  barrier();
  float total = 0;
  for (uint subgroup = 0; subgroup < SUBGROUPS; ++subgroup) total += branch_squares[subgroup];
  branch_scale = inversesqrt(total / K + BRANCH_EPSILON);
}

float[left_LANES] left_run(uint row, uint k, bool stores) {
  float run[] = left(0, 0, k);
  EACH(lane, left_LANES) run[lane] *= branch_scale;
  run = joined(k, run);
  if (stores && workgroup_index() == 0) stream_store(k, run);
  return run;
}
#else
void measure_branch() {}

// Of the tile's `row`. For each `k`, one thread of a workgroup `stores`.
float[left_LANES] left_run(uint row, uint k, bool stores) { return left(batch, min(first_m + row, M - 1), k); }
#endif

float[1] gated(float totals[PRODUCTS]) {
#if PRODUCTS == 2
  return float[1](of_first(0, float[1](totals[0]))[0] * of_second(0, float[1](totals[1]))[0]);
#else
  return totals;
#endif
}
