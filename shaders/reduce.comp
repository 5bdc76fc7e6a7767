// Reduces each row, of up to HELD steps, to one element. Expects the macros of reduction.glsl and held_rows.glsl.

#include "reduction.glsl"
// After `Partial` is defined.
#include "held_rows.glsl"

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  hold_row();
  Partial own = in_place_of(held[0][0]);
  EACH(step, HELD) {
    if (is_inside(step)) EACH(lane, source_LANES) own = combine(own, held[step][lane]);
  }
  own = finished(across_row_group(own));
  if (row_group_index() < ROWS && member_index() == 0) store_result(row_group_index(), Partial[1](own));
}
