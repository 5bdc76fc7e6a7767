// Direct convolution for groups that are too narrow for a matmul's tiles, channels last. A thread makes a word of
// filters for STRIP neighbouring pixels. Groups never meet, so an infinity in one spoils no other, as it would through
// the zeros of block-diagonal weights. Expects the operands `source` and `weights` [tap, channel of the group, filter],
// a result, the macros of window.glsl, and FILTERS, GROUP_CHANNELS, GROUP_FILTERS, STRIP and the STRIPS of one row.
//
// Reads in the padding are moved to the edge and not skipped. Those that pixels share are left to the compiler to
// merge.

#include "window.glsl"

// The channels that a word of filters reads.
const uint reach = max(target_LANES / GROUP_FILTERS, 1) * GROUP_CHANNELS;
source_TYPE sums[STRIP][target_LANES];

source_TYPE[reach] channels_at(uint image, ivec3 at, uint first) {
  const ivec3 nearest = clamp(at, ivec3(0), INPUT_SIZE - 1);
  source_TYPE all[reach];
  EACH(word, reach / source_LANES) {
    const source_TYPE x[] = source(image, nearest.x, nearest.y, nearest.z, first + word * source_LANES);
    EACH(lane, source_LANES) all[word * source_LANES + lane] = at == nearest ? x[lane] : source_TYPE(0);
  }
  return all;
}

void add_line(Anchor anchor, uint line, uint first_filter) {
  ivec3 place;
  locate(anchor, line * WINDOW.z, place);
  const uint first_channel = first_filter / GROUP_FILTERS * GROUP_CHANNELS;
  EACH(tap, WINDOW.z) {
    source_TYPE x[STRIP][reach];
    EACH(pixel, STRIP) {
      x[pixel] = channels_at(anchor.image, place + ivec3(0, 0, pixel * STRIDE.z + tap * DILATION.z), first_channel);
    }
    EACH(channel, GROUP_CHANNELS) {
      const source_TYPE weight[] = weights(line * WINDOW.z + tap, channel, first_filter);
      EACH(pixel, STRIP) EACH(lane, target_LANES) {
        sums[pixel][lane] += x[pixel][lane / GROUP_FILTERS * GROUP_CHANNELS + channel] * weight[lane];
      }
    }
  }
}

void main() {
  if (item_index() >= ITEMS) return;
  const uint first_filter = item_index() * target_LANES % FILTERS, strip = item_index() * target_LANES / FILTERS;
  const uint column = strip % STRIPS * STRIP, first = strip / STRIPS * OUTPUT_SIZE.z + column;
  const Anchor anchor = anchor_at(first);
  EACH(pixel, STRIP) EACH(lane, target_LANES) sums[pixel][lane] = source_TYPE(0);
  for (uint line = 0; line < WINDOW.x * WINDOW.y; ++line) add_line(anchor, line, first_filter);
  EACH(pixel, STRIP) {
    if (column + pixel < OUTPUT_SIZE.z) store_result(first + pixel, first_filter, sums[pixel]);
  }
}
