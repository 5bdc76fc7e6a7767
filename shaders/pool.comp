// The maximum or the mean under a window, channels last. Reads in the padding are moved to the edge and not skipped,
// since a branch would make them wait for each other. TOGETHER taps, which divide all, are unrolled. Expects `source`,
// a result, the macros of window.glsl, CHANNELS, MAXIMUM, COUNT_PADDING and PADDED_SIZE.

#include "window.glsl"

source_TYPE results[source_LANES];
uint count = 0;

void add_tap(Anchor anchor, uint tap, uint channel) {
  ivec3 place;
  const bool inside = locate(anchor, tap, place);
  const ivec3 nearest = clamp(place, ivec3(0), INPUT_SIZE - 1);
  const source_TYPE x[] = source(anchor.image, nearest.x, nearest.y, nearest.z, channel);
  EACH(lane, source_LANES) {
#if MAXIMUM
    const bool takes = count == 0 || is_less(results[lane], x[lane]) || is_nan(x[lane]);
    results[lane] = inside && takes ? x[lane] : results[lane];
#else
    results[lane] = inside ? apply_add(results[lane], x[lane]) : results[lane];
#endif
  }
  // The last window may reach past even the padding, and that part never counts.
  count += uint(COUNT_PADDING == 1 ? within(place + PADDING, PADDED_SIZE) : inside);
}

void main() {
  if (item_index() >= ITEMS) return;
  const uint channel = item_index() * source_LANES % CHANNELS, pixel = item_index() * source_LANES / CHANNELS;
  const Anchor anchor = anchor_at(pixel);
  EACH(lane, source_LANES) results[lane] = NUMBER(source_TYPE, 0);
  for (uint first = 0; first < taps; first += TOGETHER) EACH(tap, TOGETHER) add_tap(anchor, first + tap, channel);
#if !MAXIMUM
  EACH(lane, source_LANES) results[lane] = quotient(results[lane], NUMBER(source_TYPE, max(count, 1)));
#endif
  store_result(pixel, channel, results);
}
