// GEMV for a few rows, bound by reading the weights: see gemv_operands.glsl. A workgroup's threads share K. Each holds
// a run of the left rows in registers, and reads that run of every column, so all those reads are in flight at once.
// Sums are fp32, and a norm's factor is applied to them.

#include "gemv_operands.glsl"

#define RESULTS (TILE_M * TILE_N)
#define SUMS (PRODUCTS * RESULTS)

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

void multiply_run(uint k) {
  READ_AHEAD(right)
#if PRODUCTS == 2
  READ_AHEAD(second)
#endif
  float x[TILE_M][left_LANES];
  EACH(row, TILE_M) x[row] = left_run(row, k, true);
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

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  find_tile();
  measure_branch();
  EACH(index, SUMS) sums[index] = 0;
  EACH(row, TILE_M) squares[row] = 0;
  for (uint k = thread_index() * left_LANES; k < K; k += THREADS * left_LANES) multiply_run(k);
  share_partials();

  for (uint index = thread_index(); index < RESULTS; index += THREADS) {
    const uint row = index / TILE_N, m = first_m + row, n = first_n + index % TILE_N;
#ifdef EPSILON
    const float scale = inversesqrt(total_of(SUMS + row) / K + EPSILON);
#else
    const float scale = 1;
#endif
    float totals[PRODUCTS];
    EACH(product, PRODUCTS) totals[product] = total_of(product * RESULTS + index) * scale;
    if (m < M && n < N) store_result(batch, m, n, gated(totals));
  }
}
