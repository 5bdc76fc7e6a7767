// Widens a range by all elements of the source, whose WORDS are shared among ITEMS threads.

#include "range.glsl"

void main() {
  for (uint first = item_index(); first < WORDS; first += TOGETHER * ITEMS) {
    EACH(step, TOGETHER) {
      const float values[] = source(min(first + step * ITEMS, WORDS - 1) * source_LANES);
      EACH(lane, source_LANES) widen_range(values[lane]);
    }
  }
  publish_range();
}
