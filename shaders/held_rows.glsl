// For kernels that hold a row of up to HELD steps in registers. Reads past the edge repeat the last elements: they
// would wait for each other if a branch came between them.

#include "rows.glsl"

uint own_row() { return min(row_group_index(), ROWS - 1); }
uint column_at(uint step) { return (step * ROW_GROUP_SIZE + member_index()) * source_LANES; }
uint nearest_column(uint step) { return min(column_at(step), COLUMNS - source_LANES); }
bool is_inside(uint step) { return column_at(step) < COLUMNS; }

source_TYPE held[HELD][source_LANES];

// With EARLY, the epilogue's reads travel beside the row's.
#ifdef EARLY
epilogue_Operands operands[HELD];
#define FINISH(step, results) epilogue_finish(operands[step], results)
#else
#define FINISH(step, results) epilogue(own_row(), nearest_column(step), results)
#endif

void hold_row() {
  EACH(step, HELD) held[step] = source(own_row(), nearest_column(step));
#ifdef EARLY
  EACH(step, HELD) operands[step] = epilogue_fetch(own_row(), nearest_column(step));
#endif
}

// Stores results that lie as the row does.
#define STORE_STEP(step, results)                                                                      \
  {                                                                                                    \
    const target_TYPE values[] = FINISH(step, results);                                                \
    if (is_inside(step) && row_group_index() < ROWS) target_store(own_row(), column_at(step), values); \
  }
