// Applies an expression to a kernel's results, and reads its operands at the same coordinates. This file is included
// once for each, with the expression's name in place of the word in capitals.

#define LOAD(extra) const extra##_TYPE extra##_values[OPERAND_LANES] = extra(OPERAND_ARGUMENTS);
#define PASS(extra) , extra##_values[lane]
OPERAND_TYPE[OPERAND_LANES] OPERAND(OPERAND_COORDINATES, OPERAND_RESULT results[OPERAND_LANES]) {
  OPERAND_EACH_EXTRA(LOAD)
  OPERAND_TYPE values[OPERAND_LANES];
  EACH(lane, OPERAND_LANES) values[lane] = OPERAND_element(results[lane] OPERAND_EACH_EXTRA(PASS));
  return values;
}
#undef PASS
#undef LOAD

// The same in two steps, for a kernel that starts the reads before it has its results.
#define MEMBER(extra) extra##_TYPE extra##_values[OPERAND_LANES];
#define LOAD(extra) fetched.extra##_values = extra(OPERAND_ARGUMENTS);
#define PASS(extra) , fetched.extra##_values[lane]
struct OPERAND_Operands {
  OPERAND_EACH_EXTRA(MEMBER)
  bool unused;  // A struct may not be empty.
};

OPERAND_Operands OPERAND_fetch(OPERAND_COORDINATES) {
  OPERAND_Operands fetched;
  OPERAND_EACH_EXTRA(LOAD)
  return fetched;
}

OPERAND_TYPE[OPERAND_LANES] OPERAND_finish(OPERAND_Operands fetched, OPERAND_RESULT results[OPERAND_LANES]) {
  OPERAND_TYPE values[OPERAND_LANES];
  EACH(lane, OPERAND_LANES) values[lane] = OPERAND_element(results[lane] OPERAND_EACH_EXTRA(PASS));
  return values;
}
#undef PASS
#undef LOAD
#undef MEMBER
