// Which tile of a product a workgroup makes. K may be split into parts of PART_K, whose sums are stored apart.

#if GROUPS_INSIDE
#define IN_MEMORY_ORDER(batch, m) m, batch
#else
#define IN_MEMORY_ORDER(batch, m) batch, m
#endif

uint batch, first_m, first_n, part;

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
#ifdef PART_K
  part = batch % PARTS;
  batch /= PARTS;
#endif
}
