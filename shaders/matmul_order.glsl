// Which tile of a GEMM a workgroup makes. Expects TILES_M and TILES_N, and GROUPS_INSIDE where the batch is a
// convolution's groups. Split-K defines SPLITS and their length SPLIT_K. BAND swizzles the order of the tiles.

#if GROUPS_INSIDE
#define IN_MEMORY_ORDER(batch, m) m, batch
#else
#define IN_MEMORY_ORDER(batch, m) batch, m
#endif

#ifdef SPLIT_K
#define RESULT_AT(m, n) split, IN_MEMORY_ORDER(batch, m), n
#else
#define RESULT_AT(m, n) IN_MEMORY_ORDER(batch, m), n
#endif

uint batch, first_m, first_n, split;

void find_tile(uint tile_m, uint tile_n) {
  batch = divided(workgroup_index(), TILES_N * TILES_M);
#ifdef BAND
  // Down one band of columns after another, so that the workgroups of a moment share rows and columns in the cache.
  const uint tile = workgroup_index() - batch * TILES_N * TILES_M, band = divided(tile, BAND * TILES_M) * BAND;
  const uint within = tile - band * TILES_M, width = min(BAND, TILES_N - band), row = divided(within, width);
  first_n = (band + within - row * width) * tile_n;
  first_m = row * tile_m;
#else
  const uint row = divided(workgroup_index(), TILES_N);
  first_n = (workgroup_index() - row * TILES_N) * tile_n;
  first_m = (row - batch * TILES_M) * tile_m;
#endif
#ifdef SPLIT_K
  split = batch - divided(batch, SPLITS) * SPLITS;
  batch = divided(batch, SPLITS);
#endif
}
