// The maximum or the mean under a window, channels last.

#include "window.glsl"

void main() {
  if (item_index() >= ITEMS) return;
  const uint channel = item_index() * source_LANES % CHANNELS, pixel = item_index() * source_LANES / CHANNELS;
  const Stand stand = stand_at(pixel);
  source_TYPE results[source_LANES];
  EACH(lane, source_LANES) results[lane] = NUMBER(source_TYPE, 0);
  uint count = 0;
  for (uint tap = 0; tap < taps; ++tap) {
    ivec3 place;
    if (!locate(stand, tap, place)) {
      // The last window may reach past even the padding, and that part never counts.
      if (COUNT_PADDING == 1 && within(place + PADDING, PADDED_SIZE)) ++count;
      continue;
    }
    const source_TYPE x[] = source(stand.image, place.x, place.y, place.z, channel);
    EACH(lane, source_LANES) {
#if MAXIMUM
      if (count == 0 || is_less(results[lane], x[lane]) || is_nan(x[lane])) results[lane] = x[lane];
#else
      results[lane] = apply_add(results[lane], x[lane]);
#endif
    }
    ++count;
  }
#if !MAXIMUM
  EACH(lane, source_LANES) results[lane] = quotient(results[lane], NUMBER(source_TYPE, max(count, 1)));
#endif
  store_result(pixel, channel, results);
}
