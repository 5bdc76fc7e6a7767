// Scales each row to a mean square of one, after taking off its mean if CENTRED.

#define Partial float
Partial combine(Partial a, Partial b) { return a + b; }

#include "held_rows.glsl"

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  hold_row();
  float mean = 0;
#if CENTRED
  EACH_STEP(step) {
    const float x[] = ELEMENTS(step);
    if (is_inside(step)) EACH(lane, source_LANES) mean += x[lane];
  }
  mean = across_row_group(mean) / COLUMNS;
#endif
  // A second pass, because the mean of squares less the squared mean cancels badly.
  float squares = 0;
  EACH_STEP(step) {
    const float x[] = ELEMENTS(step);
    if (is_inside(step)) EACH(lane, source_LANES) squares += (x[lane] - mean) * (x[lane] - mean);
  }
  const float scale = inversesqrt(across_row_group(squares) / COLUMNS + EPSILON);
  EACH_STEP(step) {
    float x[] = ELEMENTS(step);
    EACH(lane, source_LANES) x[lane] = (x[lane] - mean) * scale;
    store_step(step, x);
  }
}
