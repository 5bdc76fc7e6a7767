// How a kernel's results leave it: through the epilogue, whose own operands are read at the same coordinates.

void store_result(target_COORDINATES, RESULT_TYPE results[target_LANES]) {
#define LOAD(extra) const extra##_TYPE extra##_values[target_LANES] = extra(target_ARGUMENTS);
#define PASS(extra) , extra##_values[lane]
  EACH_EXTRA(LOAD)
  target_TYPE values[target_LANES];
  EACH(lane, target_LANES) values[lane] = epilogue(results[lane] EACH_EXTRA(PASS));
  target_store(target_ARGUMENTS, values);
#undef PASS
#undef LOAD
}
