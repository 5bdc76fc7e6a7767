// im2col along the last axis: for each place of a window, puts the channels of all its taps side by side, then zeros up
// to WIDTH. Expects the operand `source` as [image, LINES, INPUTS, CHANNELS], a result with OUTPUTS places in a line,
// and the window's TAPS, STRIDE, DILATION and PADDING.

void main() {
  if (item_index() >= ITEMS) return;
  const uint first = item_index() * target_LANES % WIDTH, pixel = item_index() * target_LANES / WIDTH;
  const uint line = pixel / OUTPUTS, origin = pixel % OUTPUTS * STRIDE - PADDING;
  source_TYPE values[target_LANES];
  EACH(lane, target_LANES) {
    const uint tap = (first + lane) / CHANNELS, place = origin + tap * DILATION;
    const source_TYPE x = source(line / LINES, line % LINES, min(place, INPUTS - 1), (first + lane) % CHANNELS)[0];
    values[lane] = tap < TAPS && place < INPUTS ? x : source_TYPE(0);
  }
  store_result(pixel, first, values);
}
