// Which tile of a GEMM a workgroup makes. Expects TILES_M and TILES_N, and GROUPS_INSIDE where the batch is a
// convolution's groups. Split-K defines SPLITS and their length SPLIT_K. BAND swizzles the order of the tiles.

#if GROUPS_INSIDE
#define IN_MEMORY_ORDER(batch, m) m, batch
#else
#define IN_MEMORY_ORDER(batch, m) batch, m
#endif

uint batch, first_m, first_n, split;

void find_tile(uint tile_m, uint tile_n) {
#ifdef BAND
  // Down one band of columns after another, so that the workgroups of a moment share rows and columns in the cache.
  const uint tile = workgroup_index() % (TILES_N * TILES_M), band = tile / (BAND * TILES_M) * BAND;
  const uint within = tile - band * TILES_M, width = min(BAND, TILES_N - band);
  first_n = (band + within % width) * tile_n;
  first_m = within / width * tile_m;
#else
  first_n = workgroup_index() % TILES_N * tile_n;
  first_m = workgroup_index() / TILES_N % TILES_M * tile_m;
#endif
  batch = workgroup_index() / (TILES_N * TILES_M);
#ifdef SPLIT_K
  split = batch % SPLITS;
  batch /= SPLITS;
#endif
}
