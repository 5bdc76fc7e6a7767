// Softmax, or its logarithm, along each row. KIND is a `SoftmaxKind`.

const bool logarithm = KIND == 1, masked = KIND == 2;

// The greatest element so far, and the sum of exp(x - greatest).
#define Partial vec2

// The greatest starts finite, so that elements of minus infinity add zero and not NaN.
const Partial nothing = Partial(-3.4028234663852886e38, 0);

Partial combine(Partial a, Partial b) {
  const float greatest = max(a.x, b.x);
  return Partial(greatest, a.y * exp(a.x - greatest) + b.y * exp(b.x - greatest));
}

#include "held_rows.glsl"

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  hold_row();
  Partial own = nothing;
  EACH_STEP(step) {
    const float x[] = ELEMENTS(step);
    Partial lanes = Partial(own.x, 0);
    EACH(lane, source_LANES) lanes.x = max(lanes.x, x[lane]);
    EACH(lane, source_LANES) lanes.y += exp(x[lane] - lanes.x);
    if (is_inside(step)) own = combine(own, lanes);
  }
  const Partial whole = across_row_group(own);
  const float scale = logarithm ? log(whole.y) : masked && whole.y == 0 ? 0 : 1 / whole.y;
  EACH_STEP(step) {
    float x[] = ELEMENTS(step);
    EACH(lane, source_LANES) {
      precise const float shifted = x[lane] - whole.x;
      x[lane] = logarithm ? shifted - scale : exp(shifted) * scale;
    }
    store_step(step, x);
  }
}
