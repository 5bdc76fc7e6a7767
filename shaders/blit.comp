// Copies whole texels from one image to another. Neighbouring threads take neighbouring pixels. Expects PIXELS, and
// SOURCE_GROUP and TARGET_GROUP: the first group of four channels on each side.

void main() {
  if (item_index() >= ITEMS) return;
  const uint position = item_index() % PIXELS, group = item_index() / PIXELS;
  target_put(target_index(position), TARGET_GROUP + group, source_texel(source_index(position), SOURCE_GROUP + group));
}
