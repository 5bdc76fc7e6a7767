// Applies an expression to a kernel's results, and reads its operands at the same coordinates. This file is included
// once for each, with the expression's name in place of the word in capitals.

OPERAND_TYPE[OPERAND_LANES] OPERAND(OPERAND_COORDINATES, OPERAND_RESULT results[OPERAND_LANES]) {
#define LOAD(extra) const extra##_TYPE extra##_values[OPERAND_LANES] = extra(OPERAND_ARGUMENTS);
#define PASS(extra) , extra##_values[lane]
  OPERAND_EACH_EXTRA(LOAD)
  OPERAND_TYPE values[OPERAND_LANES];
  EACH(lane, OPERAND_LANES) values[lane] = OPERAND_element(results[lane] OPERAND_EACH_EXTRA(PASS));
  return values;
#undef PASS
#undef LOAD
}
