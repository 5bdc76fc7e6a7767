// Register-tiled depthwise convolution: a thread makes STRIP neighbouring pixels, which share their inputs and weights.
// Expects what depthwise.comp does, STRIP, and the STRIPS of one row of pixels.
//
// Reads in the padding are moved to the edge and not skipped, since a branch would make them wait for each other.

#include "window.glsl"

const int span = (STRIP - 1) * STRIDE.z + (WINDOW.z - 1) * DILATION.z + 1;
source_TYPE sums[STRIP][source_LANES];

void add_line(Anchor anchor, uint line, uint channel) {
  ivec3 place;
  locate(anchor, line * WINDOW.z, place);
  source_TYPE filters[WINDOW.z][source_LANES];
  EACH(tap, WINDOW.z) filters[tap] = weights(line * WINDOW.z + tap, channel);
  EACH(reach, span) {
    const ivec3 at = place + ivec3(0, 0, reach), nearest = clamp(at, ivec3(0), INPUT_SIZE - 1);
    source_TYPE x[] = source(anchor.image, nearest.x, nearest.y, nearest.z, channel);
    EACH(lane, source_LANES) x[lane] = at == nearest ? x[lane] : source_TYPE(0);
    EACH(pixel, STRIP) EACH(tap, WINDOW.z) {
      if (pixel * STRIDE.z + tap * DILATION.z == reach) {
        EACH(lane, source_LANES) sums[pixel][lane] += x[lane] * filters[tap][lane];
      }
    }
  }
}

void main() {
  if (item_index() >= ITEMS) return;
  const uint channel = item_index() * source_LANES % CHANNELS, strip = item_index() * source_LANES / CHANNELS;
  const uint column = strip % STRIPS * STRIP, first = strip / STRIPS * OUTPUT_SIZE.z + column;
  const Anchor anchor = anchor_at(first);
  EACH(pixel, STRIP) EACH(lane, source_LANES) sums[pixel][lane] = source_TYPE(0);
  for (uint line = 0; line < WINDOW.x * WINDOW.y; ++line) add_line(anchor, line, channel);
  EACH(pixel, STRIP) {
    if (column + pixel < OUTPUT_SIZE.z) store_result(first + pixel, channel, sums[pixel]);
  }
}
