// Kernels that give each row of a matrix to a row group: ROW_GROUP_SIZE threads that share it. `RowGroups::dispatch`
// gives that, `source` with its ROWS and COLUMNS, and INTERLEAVED.

// Neighbouring threads read neighbouring memory: along the row or, where rows are interleaved, across them.
#define ROW_GROUPS (THREADS / ROW_GROUP_SIZE)
#if INTERLEAVED
#define MEMBER_STRIDE ROW_GROUPS
#else
#define MEMBER_STRIDE 1
#endif

#include "row_group.glsl"

uint member_index() { return thread_index() / MEMBER_STRIDE % ROW_GROUP_SIZE; }
uint row_group_index() {
  return workgroup_index() * ROW_GROUPS +
         (INTERLEAVED == 1 ? thread_index() % ROW_GROUPS : thread_index() / ROW_GROUP_SIZE);
}

// This thread's share of the columns from `first` up to `last`, in steps of whole lanes.
#define EACH_COLUMN(column, first, last) \
  for (uint column = (first) + member_index() * source_LANES; column < (last); column += ROW_GROUP_SIZE * source_LANES)
