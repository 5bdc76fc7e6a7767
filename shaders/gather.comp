// Gather: result[outer, pick, inner] = table[outer, indices[outer, pick, inner], inner]. All lanes share one index.
// Expects PICKS, INNER and the number of CHOICES. An index out of range sets the error flag. A table that is bound in
// part has the HELD choices from FIRST_HELD on.

void main() {
  if (item_index() >= ITEMS) return;
  const uint inner = item_index() * table_LANES % INNER;
  const uint row = item_index() * table_LANES / INNER;
  const uint outer = row / PICKS, pick = row % PICKS;
  const indices_TYPE index = indices(outer, pick, inner)[0], choices = NUMBER(indices_TYPE, CHOICES);
  uint choice = NUMBER(uint, index) + (is_less(index, NUMBER(indices_TYPE, 0)) ? CHOICES : 0);
  if (is_less(index, apply_neg(choices)) || !is_less(index, choices)) {
    error_flag_store(0, int[1](1));
    choice = 0;
  }
#ifdef HELD
  // The table is a part of a larger one.
  choice -= FIRST_HELD;
  if (choice >= HELD) return;
#endif
  store_result(outer, pick, inner, table(outer, choice, inner));
}
