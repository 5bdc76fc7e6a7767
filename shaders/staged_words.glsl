// A single thread's fragments, to and from `stage`, as fragments.glsl describes. Expects Four, pack_sums, unpack_sums,
// and MULTIPLY for a quarter of one word by a quarter of another.

#define Left Four
#define Accumulator Four
struct Right {
  Four columns[4];
};

// A fragment's four rows lie far apart, so that neighbouring threads read neighbouring rows, in different banks.
uint staged_row(uint row, uint rows) { return row % 4 * (rows / 4) + row / 4; }

Left load_left(uint word, uint pitch) { return unpack_sums(stage[word]); }

Right load_right(uint word, uint pitch, uint rows) {
  Right fragment;
  EACH(column, 4) fragment.columns[column] = unpack_sums(stage[word + staged_row(column, rows) * pitch]);
  return fragment;
}

Right load_right_across(uint word, uint pitch) {
  Right fragment;
  EACH(k, 4) EACH(column, 4) fragment.columns[column][k] = unpack_sums(stage[word + k * pitch])[column];
  return fragment;
}

Accumulator multiply_add(Left row, Right fragment, Accumulator accumulator) {
  EACH(k, 4) EACH(column, 4) accumulator[column] += MULTIPLY(row[k], fragment.columns[column][k]);
  return accumulator;
}

Accumulator load_accumulator(uint word, uint pitch) { return unpack_sums(stage[word]); }
void stage_accumulator(Accumulator accumulator, uint word, uint pitch) { stage[word] = pack_sums(accumulator); }
