// Softmax, or its logarithm, along each row.

// The greatest element so far, and the sum of exp(x - greatest).
#define Partial vec2
#define SHUFFLE subgroupShuffleXor

// The greatest starts finite, so that elements of minus infinity add zero and not NaN.
const Partial nothing = Partial(-3.4028234663852886e38, 0);

Partial combine(Partial a, Partial b) {
  const float greatest = max(a.x, b.x);
  return Partial(greatest, a.y * exp(a.x - greatest) + b.y * exp(b.x - greatest));
}

#include "rows.glsl"

void main() {
  const uint row = team_index();
  const uint columns = row < ROWS ? COLUMNS : 0;
  Partial own = nothing;
  EACH_COLUMN(column, 0, columns) {
    const float x[] = source(row, column);
    Partial lanes = Partial(own.x, 0);
    EACH(lane, source_LANES) lanes.x = max(lanes.x, x[lane]);
    EACH(lane, source_LANES) lanes.y += exp(x[lane] - lanes.x);
    own = combine(own, lanes);
  }
  const Partial whole = across_team(own);
  const float scale = LOGARITHM == 1 ? log(whole.y) : 1 / whole.y;
  EACH_COLUMN(column, 0, columns) {
    float x[] = source(row, column);
    EACH(lane, source_LANES) {
      precise const float shifted = x[lane] - whole.x;
      x[lane] = LOGARITHM == 1 ? shifted - scale : exp(shifted) * scale;
    }
    store_result(row, column, x);
  }
}
