// Writes new rows after the live ones of a cache, which holds LENGTH rows when none is missing.

void main() {
  if (item_index() >= ITEMS) return;
  const uint first = item_index() * target_LANES;
  store_result((LENGTH - uint(missing(0)[0])) * ROW + first, source(first));
}
