// The reduction of split-K: adds up the SPLITS partial results in the operand `partials`, and applies the epilogue.

void main() {
  if (item_index() >= ITEMS) return;
  const uint first = item_index() * target_LANES;
  partials_TYPE sums[] = partials(0, first);
  [[unroll]] for (uint split = 1; split < SPLITS; ++split) {
    const partials_TYPE more[] = partials(split, first);
    EACH(lane, target_LANES) sums[lane] += more[lane];
  }
  store_result(first, sums);
}
