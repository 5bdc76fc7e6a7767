// Reads an operand. This file is included once for each, with the operand's name in place of the word in capitals.

#define DECLARE(n)                                                                                         \
  layout(binding = OPERAND_BINDING + n) restrict readonly buffer OPERAND_Page##n { OPERAND_UNIT units[]; } \
  OPERAND_page##n;
OPERAND_EACH_PAGE(DECLARE)
#undef DECLARE

OPERAND_UNIT OPERAND_unit_at(uint at) {
#define FETCH(n) \
  if (n > 0 && at / OPERAND_PAGE_UNITS == n) return OPERAND_page##n.units[at % OPERAND_PAGE_UNITS];
  OPERAND_EACH_PAGE(FETCH)
#undef FETCH
  return OPERAND_page0.units[at];
}

// The unit of memory that holds the element at `index`.
OPERAND_UNIT OPERAND_unit(uint index) { return OPERAND_unit_at(index / (OPERAND_UNIT_BITS / OPERAND_BITS)); }

uint OPERAND_index(OPERAND_COORDINATES) { return OPERAND_INDEX; }

// The elements from the given one on. The last coordinate is a multiple of their number.
OPERAND_TYPE[OPERAND_LANES] OPERAND(OPERAND_COORDINATES) {
  const uint per_unit = OPERAND_UNIT_BITS / OPERAND_BITS;
  OPERAND_TYPE values[OPERAND_LANES];
#if OPERAND_VECTORIZED
  const uint index = OPERAND_index(OPERAND_ARGUMENTS);
  EACH(part, OPERAND_LANES / per_unit) {
    const OPERAND_UNIT unit = OPERAND_unit(index + part * per_unit);
    EACH(lane, per_unit) values[part * per_unit + lane] = OPERAND_DECODE(bits_of(unit, lane * OPERAND_BITS));
  }
#else
  EACH(lane, OPERAND_LANES) {
    const uint index = OPERAND_index(OPERAND_ARGUMENTS + (OPERAND_UNIFORM == 1 ? 0 : lane));
    values[lane] = OPERAND_DECODE(bits_of(OPERAND_unit(index), index % per_unit * OPERAND_BITS));
  }
#endif
  return values;
}
