// Softmax, or its logarithm, along each row. Expects the macros of online_softmax.glsl and held_rows.glsl.

#define TOGETHER HELD
#define SPAN source_LANES
#include "online_softmax.glsl"
// After `Partial` is defined.
#include "held_rows.glsl"

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  hold_row();
  bool inside[HELD];
  EACH(step, HELD) inside[step] = is_inside(step);
  const vec2 factors = factors_of(across_row_group(partial_of(held, inside)));
  EACH(step, HELD) {
    EACH(lane, source_LANES) held[step][lane] = scaled(held[step][lane], factors);
    STORE_STEP(step, held[step])
  }
}
