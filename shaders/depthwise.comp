// Direct depthwise convolution, channels last: each channel has one filter of its own, and a thread makes one pixel.
// Expects the operands `source` and `weights`, a result, the macros of window.glsl, and CHANNELS.

#include "window.glsl"

void main() {
  if (item_index() >= ITEMS) return;
  const uint channel = item_index() * source_LANES % CHANNELS, pixel = item_index() * source_LANES / CHANNELS;
  const Anchor anchor = anchor_at(pixel);
  source_TYPE sums[source_LANES];
  EACH(lane, source_LANES) sums[lane] = source_TYPE(0);
  for (uint tap = 0; tap < taps; ++tap) {
    ivec3 place;
    if (!locate(anchor, tap, place)) continue;
    const source_TYPE x[] = source(anchor.image, place.x, place.y, place.z, channel);
    const source_TYPE weight[] = weights(tap, channel);
    EACH(lane, source_LANES) sums[lane] += x[lane] * weight[lane];
  }
  store_result(pixel, channel, sums);
}
