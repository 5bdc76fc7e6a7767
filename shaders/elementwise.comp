// A fused elementwise expression. The epilogue does all the work, so this expects only a result.

void main() {
  if (item_index() >= ITEMS) return;
  RESULT_TYPE unused[target_LANES];
  EACH(lane, target_LANES) unused[lane] = NUMBER(RESULT_TYPE, 0);
  store_result(item_index() * target_LANES, unused);
}
