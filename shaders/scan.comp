// An inclusive scan (prefix sum) along the middle axis of source[outer, LENGTH, INNER]. Each thread takes one of its
// STRETCHES, of STRETCH steps. COMBINE is one of the macros below. With `segments`, it restarts wherever those change.

#define combine_add(a, b) apply_add(a, b)
#define combine_mul(a, b) apply_mul(a, b)
#define combine_min(a, b) (is_less(a, b) || is_nan(a) ? (a) : (b))
#define combine_max(a, b) (is_less(b, a) || is_nan(a) ? (a) : (b))

bool continues(uint outer, uint step, uint inner) {
#ifdef segments_TYPE
  return segments(outer, step, inner)[0] == segments(outer, step - 1, inner)[0];
#else
  return true;
#endif
}

void main() {
  if (item_index() >= ITEMS) return;
  const uint inner = item_index() % INNER, outer = item_index() / INNER / STRETCHES;
  const uint first = item_index() / INNER % STRETCHES * STRETCH;
  source_TYPE total = NUMBER(source_TYPE, 0);
  for (uint step = first; step < min(first + STRETCH, LENGTH); ++step) {
    const source_TYPE x = source(outer, step, inner)[0];
    total = step > first && continues(outer, step, inner) ? COMBINE(total, x) : x;
    store_result(outer, step, inner, source_TYPE[1](total));
  }
}
