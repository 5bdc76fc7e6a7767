// result[outer, pick, inner] = table[outer, indices[outer, pick, inner], inner]. All lanes share one index.

void main() {
  if (item_index() >= ITEMS) return;
  const uint inner = item_index() * table_LANES % INNER;
  const uint row = item_index() * table_LANES / INNER;
  const uint outer = row / PICKS, pick = row % PICKS;
  indices_TYPE index = indices(outer, pick, inner)[0];
  if (index < 0) index += indices_TYPE(CHOICES);
  if (index < 0 || index >= indices_TYPE(CHOICES)) {
    alarm_store(0, int[1](1));
    index = 0;
  }
  store_result(outer, pick, inner, table(outer, uint(index), inner));
}
