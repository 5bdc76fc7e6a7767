// RoiAlign: the mean or the MAXIMUM of bilinear samples in each bin of each region: see ops/sample/regions.cpp. As ONNX
// has it, the maximum is that of the weighted corners, not of their sums.
//
// Expects `source` as [IMAGES, HEIGHT, WIDTH, CHANNELS], `regions`, a result, the ROWS and COLUMNS of a region's bins,
// and among how many PARTS a bin's rows of samples are shared.

// The samples of a bin along one axis. Those before `first` and from `last` on lie outside the image, and are zero.
struct Line {
  float start, count, step;
  uint size, first, last;
};

uint bounded(float index, float count) { return index > 0 ? uint(min(index, count)) : 0; }

Line line_of(uint region, uint axis, uint bin, uint size) {
  const float extent = regions(region, 3 + axis)[0], count = regions(region, 5 + axis)[0];
  const float start = regions(region, 1 + axis)[0] + bin * extent, step = extent / count;
  const uint first = step > 0 ? bounded((-1 - start) / step - 1, count) : 0;
  return Line(start, count, step, size, first, bounded(step > 0 ? (size - start) / step + 2 : count, count));
}

bool is_whole(Line line) { return line.count > 0 && line.last - line.first == line.count; }

// The weights of the pixels on both sides of a sample.
vec2 taps_of(Line line, uint index, out uvec2 pixels) {
  const float place = line.start + (index + 0.5) * line.step;
  const bool near = place >= -1 && place <= line.size;
  const float inside = near ? clamp(place, 0, line.size - 1) : 0;
  pixels = min(uint(inside) + uvec2(0, 1), line.size - 1);
  return near ? vec2(1 - fract(inside), fract(inside)) : vec2(0);
}

void main() {
  if (item_index() >= ITEMS) return;
  const uint channel = item_index() * source_LANES % CHANNELS, item = item_index() * source_LANES / CHANNELS;
  const uint bin = item / PARTS, region = bin / (ROWS * COLUMNS);
  const uint image = min(uint(regions(region, 0)[0]), IMAGES - 1);
  const Line across = line_of(region, 0, bin % COLUMNS, WIDTH), down = line_of(region, 1, bin / COLUMNS % ROWS, HEIGHT);
  float results[source_LANES];
  EACH(lane, source_LANES) results[lane] = MAXIMUM == 1 && is_whole(across) && is_whole(down) ? -INFINITY : 0;
  for (uint row = down.first + item % PARTS; row < down.last; row += PARTS) {
    uvec2 ys, xs;
    const vec2 y_weights = taps_of(down, row, ys);
    for (uint column = across.first; column < across.last; ++column) {
      const vec2 x_weights = taps_of(across, column, xs);
      EACH(corner, 4) {
        const float weight = y_weights[corner / 2] * x_weights[corner % 2];
        const float x[] = source(image, ys[corner / 2], xs[corner % 2], channel);
        EACH(lane, source_LANES) {
          const float term = weight == 0 ? 0 : weight * x[lane];
#if MAXIMUM
          if (term > results[lane] || isnan(term)) results[lane] = term;
#else
          results[lane] += term;
#endif
        }
      }
    }
  }
#if !MAXIMUM
  EACH(lane, source_LANES) results[lane] /= max(across.count * down.count, 1);
#endif
  store_result(item, channel, results);
}
