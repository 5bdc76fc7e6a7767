// Cooperative matrices to and from `stage`, as fragments.glsl describes. Expects their types, BY_ROWS and BY_COLUMNS.

uint staged_row(uint row, uint rows) { return row; }

Left load_left(uint word, uint pitch) {
  Left fragment;
  coopMatLoad(fragment, stage, word, pitch, BY_ROWS);
  return fragment;
}

Right load_right(uint word, uint pitch, uint rows) {
  Right fragment;
  coopMatLoad(fragment, stage, word, pitch, BY_COLUMNS);
  return fragment;
}

Right load_right_across(uint word, uint pitch) {
  Right fragment;
  coopMatLoad(fragment, stage, word, pitch, BY_ROWS);
  return fragment;
}

Accumulator load_accumulator(uint word, uint pitch) {
  Accumulator accumulator;
  coopMatLoad(accumulator, stage, word, pitch, BY_ROWS);
  return accumulator;
}

void stage_accumulator(Accumulator accumulator, uint word, uint pitch) {
  coopMatStore(accumulator, stage, word, pitch, BY_ROWS);
}
