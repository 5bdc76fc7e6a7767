// Copies one region. Where both sides are contiguous this is a blit of 16-byte words, and where the source has no
// stride it is a fill.

void main() {
  if (item_index() >= ITEMS) return;
  const uint first = item_index() * target_LANES;
  store_result(first, source(first));
}
