// One pass of a merge sort by ranks. An entry's place is the number of entries that precede it, which its thread counts
// by binary search in the other runs, so threads share nothing.
//
// Expects `keys`, and `order`, whose rows have ENTRIES positions in sorted runs of length RUN. Every WAYS runs become
// one, which may be DESCENDING, and of which the first MERGED are kept.

// NaN needs a place in the order, or two entries could claim one place and leave another unwritten.
bool is_below(keys_TYPE a, keys_TYPE b) { return is_less(a, b) || (is_nan(b) && !is_nan(a)); }
bool precedes(keys_TYPE a, keys_TYPE b) { return DESCENDING != 0 ? is_below(b, a) : is_below(a, b); }

// How many entries of the run at `first` go before `key`. Those of an earlier run also do if they equal it.
uint count_preceding(uint row, uint first, keys_TYPE key, bool earlier) {
  uint low = first, high = min(first + RUN, ENTRIES);
  while (low < high) {
    const uint middle = low + (high - low) / 2;
    const keys_TYPE other = keys(row, order(row, middle)[0])[0];
    if (earlier ? !precedes(key, other) : precedes(other, key)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low - first;
}

void main() {
  if (item_index() >= ITEMS) return;
  const uint row = item_index() / ENTRIES, entry = item_index() % ENTRIES;
  const uint run = entry / RUN, group = run / WAYS;
  const int position = order(row, entry)[0];
  const keys_TYPE key = keys(row, position)[0];
  uint place = entry % RUN;
  for (uint other = group * WAYS; other < (group + 1) * WAYS && place < MERGED; ++other) {
    if (other != run) place += count_preceding(row, other * RUN, key, other < run);
  }
  if (place < MERGED) store_result(row, group * MERGED + place, int[1](position));
}
