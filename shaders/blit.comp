// Copies whole texels from one image to another. Neighbouring threads take neighbouring pixels.

void main() {
  if (item_index() >= ITEMS) return;
  const uint position = item_index() % PIXELS, group = item_index() / PIXELS;
  target_put(target_index(position), TARGET_GROUP + group, source_texel(source_index(position), SOURCE_GROUP + group));
}
