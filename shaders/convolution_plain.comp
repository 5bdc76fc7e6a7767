// A direct convolution with one thread for each result, for doubles, which no tile holds.
// Expects ITEMS, GROUPS, the FILTERS and CHANNELS of a group, and the macros of window.glsl.

#include "window.glsl"

void main() {
  if (item_index() >= ITEMS) return;
  const uint column = item_index() % FILTERS, group = item_index() / FILTERS % GROUPS;
  const Anchor anchor = anchor_at(item_index() / FILTERS / GROUPS);
  source_TYPE sum = 0;
  for (uint tap = 0; tap < taps; ++tap) {
    ivec3 place;
    if (!locate(anchor, tap, place)) continue;
    for (uint channel = 0; channel < CHANNELS; ++channel) {
      const source_TYPE x = source(anchor.image, place.x, place.y, place.z, group, channel)[0];
      sum += x * weights(group * FILTERS + column, tap, channel)[0];
    }
  }
  store_result(item_index(), source_TYPE[1](sum));
}
