// The reduction of flash decoding: joins what SPLITS workgroups have made of a row, each from its own keys. `partials`
// has their sums, and `statistics` the greatest score and the sum of the weights of each. Expects HEADS, QUERIES and
// VALUE_HEAD_SIZE, and the macros of attention_normalizer.glsl.

#include "attention_normalizer.glsl"

void main() {
  if (item_index() >= ITEMS) return;
  const uint row_items = VALUE_HEAD_SIZE / target_LANES;
  const uint row = item_index() / row_items, column = item_index() % row_items * target_LANES;
  float greatest = lowest_score, total = 0, sums[target_LANES];
  EACH(split, SPLITS) greatest = max(greatest, statistics(split, row, 0)[0]);
  EACH(lane, target_LANES) sums[lane] = 0;
  EACH(split, SPLITS) {
    const float own[] = statistics(split, row, 0), some[] = partials(split, row, column);
    precise const float shifted = own[0] - greatest;
    total += own[1] * exp(shifted);
    EACH(lane, target_LANES) sums[lane] += some[lane] * exp(shifted);
  }
  const float factor = normalizer(row / QUERIES % HEADS, greatest, total);
  EACH(lane, target_LANES) sums[lane] = normalized(sums[lane], factor);
  store_result(row, column, sums);
}
