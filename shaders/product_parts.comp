// Adds up the sums of a product whose K was split among workgroups.

void main() {
  if (item_index() >= ITEMS) return;
  const uint first = item_index() * target_LANES;
  parts_TYPE sums[] = parts(0, first);
  [[unroll]] for (uint part = 1; part < PARTS; ++part) {
    const parts_TYPE more[] = parts(part, first);
    EACH(lane, target_LANES) sums[lane] += more[lane];
  }
  store_result(first, sums);
}
