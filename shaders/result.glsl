// How a kernel's results leave it: through the epilogue.

#define RESULT_TYPE epilogue_RESULT

void store_result(target_COORDINATES, RESULT_TYPE results[target_LANES]) {
  target_store(target_ARGUMENTS, epilogue(target_ARGUMENTS, results));
}
