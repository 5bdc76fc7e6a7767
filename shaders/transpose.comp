// A transpose in registers, from `source` [outer, MIDDLE, ACROSS, ALONG] to a result [outer, ALONG, MIDDLE, ACROSS].
// Each thread turns one block. A workgroup's blocks make a patch, PATCH_WIDTH of them across, so that both sides move
// whole lines of the cache. Expects also PATCHES_ACROSS and PATCHES_ALONG.

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  uint rest = workgroup_index();
  const uint across = (rest % PATCHES_ACROSS * PATCH_WIDTH + thread_index() % PATCH_WIDTH) * target_LANES;
  rest /= PATCHES_ACROSS;
  const uint along = (rest % PATCHES_ALONG * (THREADS / PATCH_WIDTH) + thread_index() / PATCH_WIDTH) * source_LANES;
  rest /= PATCHES_ALONG;
  if (across >= ACROSS || along >= ALONG) return;
  const uint middle = rest % MIDDLE, outer = rest / MIDDLE;

  source_TYPE block[target_LANES][source_LANES];
  EACH(row, target_LANES) block[row] = source(outer, middle, across + row, along);
  EACH(column, source_LANES) {
    source_TYPE turned[target_LANES];
    EACH(row, target_LANES) turned[row] = block[row][column];
    store_result(outer, along + column, middle, across, turned);
  }
}
