// Resolves a scatter with an atomic maximum, which is the same in any order of threads: raises
// claims[outer, places[outer, pick, inner], inner] to pick + 1. Expects PICKS and INNER.

void main() {
  if (item_index() >= ITEMS) return;
  const uint inner = item_index() % INNER, pick = item_index() / INNER % PICKS, outer = item_index() / INNER / PICKS;
  const uint at = claims_index(outer, places(outer, pick, inner)[0], inner);
#define RAISE(n) \
  if (at / claims_PAGE_UNITS == n) atomicMax(claims_page##n.units[at % claims_PAGE_UNITS], pick + 1);
  claims_EACH_PAGE(RAISE)
}
