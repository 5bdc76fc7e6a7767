// A norm or a SOFTMAX of rows that are not held in registers: it finds their statistics, and then reads them again to
// scale them. Rows in PIECES take two dispatches. One has no result and GATHERS `partials`; the other merges those.
// Expects the macros of split_rows.glsl, and of moments.glsl or online_softmax.glsl; for merging, GROUPS and WIDTH.

#if SOFTMAX
#include "online_softmax.glsl"
#else
#include "moments.glsl"
#endif

#include "split_rows.glsl"

#ifdef PIECES
// This thread's share of the pieces.
Partial[SLOTS] read_partials(Share share) {
  Partial own[SLOTS];
  uint rows[SLOTS];
  EACH(slot, SLOTS) {
    own[slot] = nothing;
    rows[slot] = share.outer * GROUPS + (share.word * CHUNK * source_LANES + slot * SPAN) / WIDTH;
  }
  for (uint piece = share.member; piece < PIECES; piece += ROW_GROUP_SIZE) {
    EACH(slot, SLOTS) {
      const float stored[] = partials(rows[slot], piece, 0);
      own[slot] = combine(own[slot], Partial(vec4(stored[0], stored[1], stored[2], stored[3])));
    }
  }
  return own;
}
#endif

#if GATHERS
void finish(Share share, Partial own[SLOTS]) {
  if (share.member != 0) return;
  EACH(slot, SLOTS) {
    float stored[] = float[](0, 0, 0, 0);
    EACH(index, nothing.length()) stored[index] = own[slot][index];
    partials_store(share.outer, share.part, share.word * SLOTS + slot, 0, stored);
  }
}
#else
// From the end, which is what the cache still holds.
void finish(Share share, Partial own[SLOTS]) {
  vec2 factors[SLOTS];
  EACH(slot, SLOTS) factors[slot] = factors_of(own[slot]);
  const uint first = first_batch(share.part);
  for (uint batch = first_batch(share.part + 1); batch-- > first;) {
    float x[TOGETHER][source_LANES];
    EACH(step, TOGETHER) x[step] = source(AT(share, min(item_at(share, batch, step), ITEMS - 1)));
    EACH(step, TOGETHER) {
      const uint item = item_at(share, batch, step);
      EACH(lane, source_LANES) x[step][lane] = scaled(x[step][lane], factors[lane / SPAN]);
      const target_TYPE values[] = epilogue(AT(share, min(item, ITEMS - 1)), x[step]);
      if (item < ITEMS) target_store(AT(share, item), values);
    }
  }
}
#endif

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  const Share share = own_share();
#ifdef PIECES
  Partial own[] = read_partials(share);
#else
  Partial own[] = read_share(share);
#endif
  across_members(share, own);
  if (share.is_real) finish(share, own);
}
