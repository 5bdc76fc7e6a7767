// Which tile of a product a workgroup makes. K may be split into parts of PART_K, whose sums are stored apart.

#if GROUPS_INSIDE
#define IN_MEMORY_ORDER(batch, m) m, batch
#else
#define IN_MEMORY_ORDER(batch, m) batch, m
#endif

uint batch, first_m, first_n, part;

void find_tile(uint tile_m, uint tile_n) {
  first_n = workgroup_index() % TILES_N * tile_n;
  first_m = workgroup_index() / TILES_N % TILES_M * tile_m;
  batch = workgroup_index() / (TILES_N * TILES_M);
#ifdef PART_K
  part = batch % PARTS;
  batch /= PARTS;
#endif
}
