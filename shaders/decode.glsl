// Reads an operand that is not stored, such as a quantized weight: an expression gives the elements of its tensor. This
// file takes the place of load.glsl.

uint OPERAND_index(OPERAND_COORDINATES) { return OPERAND_INDEX; }

OPERAND_TYPE[OPERAND_LANES] OPERAND(OPERAND_COORDINATES) {
  OPERAND_TYPE values[OPERAND_LANES], unused[OPERAND_flat_LANES];
  EACH(lane, OPERAND_flat_LANES) unused[lane] = NUMBER(OPERAND_TYPE, 0);
  EACH(part, OPERAND_LANES / OPERAND_flat_LANES) {
    const uint first = part * OPERAND_flat_LANES;
    const OPERAND_TYPE some[] = OPERAND_flat(OPERAND_index(OPERAND_ARGUMENTS + first), unused);
    EACH(lane, OPERAND_flat_LANES) values[first + lane] = some[lane];
  }
  return values;
}
