// GEMV for a few rows, bound by reading the weights. A workgroup makes TILE_M by TILE_N results, and its threads share
// K. Each holds a run of the left rows in registers, and reads that run of every column, so all those reads are in
// flight at once. Sums are fp32.
//
// Expects the operands `left` and `right`, a result, and M, N, K, TILES_M and TILES_N. It may also have
//   EPSILON    the left rows pass an RMS norm, whose factor is applied to the sums
//   `gains`    factors along K
//   `experts`  the matrix of `right` for each of the batch
//   `second`   further weights: the result is `of_first` of the one product times `of_second` of the other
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
#define RESULTS (TILE_M * TILE_N)
#define SUMS (PRODUCTS * RESULTS)
#define SUBGROUPS (THREADS / SHUFFLED)

float sums[SUMS], squares[TILE_M];
// The sums of a subgroup, and then its squares.
shared float partials[SUBGROUPS][SUMS + TILE_M];

// Left to itself, a compiler waits for each column's read before it starts the next.
#if defined(right_READS_AHEAD) && right_RUN == right_LANES && \
    (PRODUCTS == 1 || (defined(second_READS_AHEAD) && second_RUN == second_LANES))
#define READ_AHEAD(operand)                                                                                   \
  operand##_Units operand##_units[TILE_N];                                                                    \
  uint operand##_firsts[TILE_N];                                                                              \
  EACH(column, TILE_N) {                                                                                      \
    const uint index = operand##_index(matrix, min(first_n + column, N - 1), k);                              \
    operand##_firsts[column] = index % operand##_BLOCK_SIZE;                                                  \
    operand##_units[column] =                                                                                 \
        operand##_read_units(index / operand##_BLOCK_SIZE * operand##_BLOCK_BYTES, operand##_firsts[column]); \
  }
#define WEIGHTS(operand, column) operand##_decode_units(operand##_units[column], operand##_firsts[column])
#else
#define READ_AHEAD(operand)
#define WEIGHTS(operand, column) operand(matrix, min(first_n + column, N - 1), k)
#endif

#ifdef stream_LANES
float branch_scale;

float[left_LANES] stream_at(uint k) {
  float run[] = left(0, 0, k);
  EACH(lane, left_LANES) run[lane] *= branch_scale;
  run = joined(k, run);
  if (workgroup_index() == 0) stream_store(k, run);
  return run;
}
#endif

void multiply_run(uint batch, uint matrix, uint first_m, uint first_n, uint k) {
  READ_AHEAD(right)
#if PRODUCTS == 2
  READ_AHEAD(second)
#endif
  float x[TILE_M][left_LANES];
#ifdef stream_LANES
  x[0] = stream_at(k);
#else
  EACH(row, TILE_M) x[row] = left(batch, min(first_m + row, M - 1), k);
#endif
#ifdef EPSILON
  EACH(row, TILE_M) EACH(lane, left_LANES) squares[row] += x[row][lane] * x[row][lane];
#endif
#ifdef gains_LANES
  const float factors[] = gains(k);
  EACH(row, TILE_M) EACH(lane, left_LANES) x[row][lane] *= factors[lane];
#endif
#define ACCUMULATE(operand, start)                                                                                \
  EACH(column, TILE_N) {                                                                                          \
    const float weights[] = WEIGHTS(operand, column);                                                             \
    EACH(row, TILE_M) EACH(lane, left_LANES) sums[start + row * TILE_N + column] += x[row][lane] * weights[lane]; \
  }
  ACCUMULATE(right, 0)
#if PRODUCTS == 2
  ACCUMULATE(second, RESULTS)
#endif
}

// One step of a transposing butterfly. Partners that are `distance` apart each keep half of the sums that both have,
// so that all sums of a subgroup take about one shuffle each.
#define EXCHANGE(distance)                                                                   \
  if (distance < SHUFFLED) {                                                                 \
    const uint kept = SUMS * distance / SHUFFLED;                                            \
    const bool upper = (thread_index() & distance) != 0;                                     \
    EACH(index, kept) {                                                                      \
      const float low = sums[index], high = sums[min(index + kept, SUMS - 1)];               \
      sums[index] = (upper ? high : low) + subgroupShuffleXor(upper ? low : high, distance); \
    }                                                                                        \
    if (kept == 0) sums[0] += subgroupShuffleXor(sums[0], distance);                         \
    SQUARES_ACROSS(distance);                                                                \
  }
#ifdef EPSILON
#define SQUARES_ACROSS(distance) EACH(row, TILE_M) squares[row] += subgroupShuffleXor(squares[row], distance)
#else
#define SQUARES_ACROSS(distance)
#endif

void share_partials() {
#ifdef SUBGROUP_SIZE
  EXCHANGE(64);
  EXCHANGE(32);
  EXCHANGE(16);
  EXCHANGE(8);
  EXCHANGE(4);
  EXCHANGE(2);
  EXCHANGE(1);
#endif
  const uint subgroup = thread_index() / SHUFFLED, member = thread_index() % SHUFFLED;
  if (member * SUMS % SHUFFLED == 0) {
    EACH(index, max(SUMS / SHUFFLED, 1)) partials[subgroup][member * SUMS / SHUFFLED + index] = sums[index];
  }
#ifdef EPSILON
  if (member == 0) EACH(row, TILE_M) partials[subgroup][SUMS + row] = squares[row];
#endif
  barrier();
}

float total_of(uint index) {
  float total = 0;
  for (uint subgroup = 0; subgroup < SUBGROUPS; ++subgroup) total += partials[subgroup][index];
  return total;
}

#ifdef stream_LANES
void measure_branch() {
  float own = 0;
  for (uint k = thread_index() * left_LANES; k < K; k += THREADS * left_LANES) {
    const float run[] = left(0, 0, k);
    EACH(lane, left_LANES) own += run[lane] * run[lane];
  }
#ifdef SUBGROUP_SIZE
  [[unroll]] for (uint distance = 1; distance < SHUFFLED; distance *= 2)
    own += subgroupShuffleXor(own, distance);
#endif
  if (thread_index() % SHUFFLED == 0) partials[thread_index() / SHUFFLED][0] = own;
  barrier();
  branch_scale = inversesqrt(total_of(0) / K + BRANCH_EPSILON);
  barrier();
}
#endif

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  // Neighbouring workgroups read the same weights, which the later ones find in the cache.
  const uint tile = workgroup_index() / TILES_M, batch = tile / TILES_N;
  const uint first_m = workgroup_index() % TILES_M * TILE_M, first_n = tile % TILES_N * TILE_N;
#ifdef experts_LANES
  const uint matrix = experts(batch)[0];
#else
  const uint matrix = batch;
#endif
#ifdef stream_LANES
  measure_branch();
#endif
  EACH(index, SUMS) sums[index] = 0;
  EACH(row, TILE_M) squares[row] = 0;
  for (uint k = thread_index() * left_LANES; k < K; k += THREADS * left_LANES) {
    multiply_run(batch, matrix, first_m, first_n, k);
  }
  share_partials();

  for (uint index = thread_index(); index < RESULTS; index += THREADS) {
    const uint row = index / TILE_N, m = first_m + row, n = first_n + index % TILE_N;
#ifdef EPSILON
    const float scale = inversesqrt(total_of(SUMS + row) / K + EPSILON);
#else
    const float scale = 1;
#endif
    float result[] = float[1](total_of(index) * scale);
#if PRODUCTS == 2
    result[0] = of_first(0, result)[0] * of_second(0, float[1](total_of(RESULTS + index) * scale))[0];
#endif
    if (m < M && n < N) store_result(batch, m, n, result);
  }
}
