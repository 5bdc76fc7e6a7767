// Reduces each row, or each of its pieces, to one element. Expects the macros of reduction.glsl and split_rows.glsl.

#include "reduction.glsl"

Partial partial_of(Partial x[TOGETHER][SPAN], bool inside[TOGETHER]) {
  Partial all = in_place_of(x[0][0]);
  EACH(step, TOGETHER) {
    Partial stretch = x[step][0];
    EACH(lane, SPAN - 1) stretch = combine(stretch, x[step][lane + 1]);
    if (inside[step]) all = combine(all, stretch);
  }
  return all;
}

#include "split_rows.glsl"

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  const Share share = own_share();
  Partial own[] = read_share(share);
  across_members(share, own);
  EACH(slot, SLOTS) own[slot] = finished(own[slot]);
  if (share.is_real && share.member == 0) store_result(share.outer, share.part, share.word * SLOTS, own);
}
