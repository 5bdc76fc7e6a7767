// For kernels that go over a row several times. One of up to HELD steps stays in registers; without HELD it is read
// again. Reads past the edge repeat the last elements: they would wait for each other if a branch came between them.

#include "rows.glsl"

uint own_row() { return min(row_group_index(), ROWS - 1); }
uint column_at(uint step) { return (step * ROW_GROUP_SIZE + member_index()) * source_LANES; }
uint nearest_column(uint step) { return min(column_at(step), COLUMNS - source_LANES); }
bool is_inside(uint step) { return column_at(step) < COLUMNS; }

#if HELD
float held[HELD][source_LANES];
void hold_row() { EACH(step, HELD) held[step] = source(own_row(), nearest_column(step)); }
#define EACH_STEP(step) EACH(step, HELD)
#define ELEMENTS(step) held[step]
#else
void hold_row() {}
#define EACH_STEP(step) for (uint step = 0; is_inside(step); ++step)
#define ELEMENTS(step) source(own_row(), column_at(step))
#endif

void store_step(uint step, float results[source_LANES]) {
  const target_TYPE values[] = epilogue(own_row(), nearest_column(step), results);
  if (is_inside(step) && row_group_index() < ROWS) target_store(own_row(), column_at(step), values);
}
