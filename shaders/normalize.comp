// Scales each row to a mean square of one, after taking off its mean if CENTRED.

#define Partial float
#define SHUFFLE subgroupShuffleXor
Partial combine(Partial a, Partial b) { return a + b; }

#include "rows.glsl"

void main() {
  const uint row = team_index();
  const uint columns = row < ROWS ? COLUMNS : 0;
  float mean = 0;
#if CENTRED
  EACH_COLUMN(column, 0, columns) {
    const float x[] = source(row, column);
    EACH(lane, source_LANES) mean += x[lane];
  }
  mean = across_team(mean) / COLUMNS;
#endif
  // A second pass, because the mean of squares less the squared mean cancels badly.
  float squares = 0;
  EACH_COLUMN(column, 0, columns) {
    const float x[] = source(row, column);
    EACH(lane, source_LANES) squares += (x[lane] - mean) * (x[lane] - mean);
  }
  const float scale = inversesqrt(across_team(squares) / COLUMNS + EPSILON);
  EACH_COLUMN(column, 0, columns) {
    float x[] = source(row, column);
    EACH(lane, source_LANES) x[lane] = (x[lane] - mean) * scale;
    store_result(row, column, x);
  }
}
