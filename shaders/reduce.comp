// Reduces each of the PARTS stretches of every row to one element.

#define SUM 0
#define MEAN 1
#define PRODUCT 2
#define MINIMUM 3
#define MAXIMUM 4

#define Partial source_TYPE

Partial combine(Partial a, Partial b) {
#if KIND == SUM || KIND == MEAN
  return apply_add(a, b);
#elif KIND == PRODUCT
  return apply_mul(a, b);
#else
  return (KIND == MINIMUM ? is_less(a, b) : is_less(b, a)) || is_nan(a) ? a : b;
#endif
}

#include "rows.glsl"

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  const uint row = row_group_index() % ROWS, part = row_group_index() / ROWS;
  const uint first = part * PART_COLUMNS, last = part < PARTS ? min(first + PART_COLUMNS, COLUMNS) : 0;
  // No stretch is empty, and an extreme is not changed by meeting an element twice.
  Partial own = NUMBER(Partial, int(KIND == PRODUCT));
  if (KIND == MINIMUM || KIND == MAXIMUM) own = source(row, 0)[0];
  EACH_COLUMN(column, first, last) {
    const Partial x[] = source(row, column);
    EACH(lane, source_LANES) own = combine(own, x[lane]);
  }
  own = across_row_group(own);
  if (KIND == MEAN) own = quotient(own, NUMBER(Partial, DIVISOR));
  if (part < PARTS && member_index() == 0) store_result(row, part, Partial[1](own));
}
