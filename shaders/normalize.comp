// Scales each row to a mean square of one, after taking off its mean if CENTRED. Expects EPSILON, and the macros of
// held_rows.glsl.

#define Partial float
Partial combine(Partial a, Partial b) { return a + b; }

#include "held_rows.glsl"

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  hold_row();
  float mean = 0;
#if CENTRED
  EACH(step, HELD) {
    if (is_inside(step)) EACH(lane, source_LANES) mean += held[step][lane];
  }
  mean = across_row_group(mean) / COLUMNS;
#endif
  // A second pass, because the mean of squares less the squared mean cancels badly.
  float squares = 0;
  EACH(step, HELD) {
    EACH(lane, source_LANES) held[step][lane] -= mean;
    if (is_inside(step)) EACH(lane, source_LANES) squares += held[step][lane] * held[step][lane];
  }
  const float scale = inversesqrt(across_row_group(squares) / COLUMNS + EPSILON);
  EACH(step, HELD) {
    EACH(lane, source_LANES) held[step][lane] *= scale;
    STORE_STEP(step, held[step])
  }
}
