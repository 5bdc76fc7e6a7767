// Moves a tensor from a buffer into its image (NC4HW4), with zeros in the channels past the last. Expects PIXELS.

void main() {
  if (item_index() >= ITEMS) return;
  const uint pixel = item_index() % PIXELS, group = item_index() / PIXELS;
  vec4 texel = vec4(0);
  EACH(lane, 4) {
    if (group * 4 + lane < target_CHANNELS) texel[lane] = source(pixel, group * 4 + lane)[0];
  }
  target_put(pixel, group, texel);
}
