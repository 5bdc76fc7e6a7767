// A matmul in which a row group sums each result, for doubles, which no tile holds. `source` is the left operand.
// Expects M, N and the macros of rows.glsl.

#define Partial source_TYPE
Partial combine(Partial a, Partial b) { return a + b; }

#include "rows.glsl"

void main() {
  const uint item = min(row_group_index(), ROWS * N - 1), row = item / N, column = item % N;
  Partial sum = 0;
  EACH_COLUMN(k, 0, COLUMNS) {
    const Partial x[] = source(row, k), weights[] = right(row / M, column, k);
    EACH(lane, source_LANES) sum += x[lane] * weights[lane];
  }
  sum = across_row_group(sum);
  if (row_group_index() < ROWS * N && member_index() == 0) store_result(item, Partial[1](sum));
}
