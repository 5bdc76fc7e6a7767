// GEMV: a matmul whose left operand has one row. A group of threads takes the dot product with one row of the right
// operand. Expects that as `source`, with the macros of rows.glsl; the operand `left`; a result; N; and for bytes
// LEFT_EXCESS.

#define Partial source_TYPE
Partial combine(Partial a, Partial b) { return a + b; }

#include "rows.glsl"

// Reads are started this many at a time, since each takes long and nothing else hides it.
const uint together = 4;

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  const uint row = min(row_group_index(), ROWS - 1), batch = row / N;
  Partial sum = Partial(0);
  for (uint first = 0; first < COLUMNS; first += together * ROW_GROUP_SIZE * source_LANES) {
    EACH(step, together) {
      const uint column = first + (step * ROW_GROUP_SIZE + member_index()) * source_LANES;
      const uint nearest = min(column, COLUMNS - source_LANES);
      const Partial x[] = left(batch, nearest), weights[] = source(row, nearest);
      Partial own = Partial(0);
#ifdef LEFT_EXCESS
      EACH(lane, source_LANES) own += (x[lane] - LEFT_EXCESS) * weights[lane];
#else
      EACH(lane, source_LANES) own += x[lane] * weights[lane];
#endif
      sum += column < COLUMNS ? own : Partial(0);
    }
  }
  sum = across_row_group(sum);
  if (row_group_index() < ROWS && member_index() == 0) store_result(batch, row % N, Partial[1](sum));
}
