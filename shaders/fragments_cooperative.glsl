// The tier of VK_KHR_cooperative_matrix (tensor cores): a word holds eight halves, and accumulators are fp32.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require

#define Left coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define Accumulator coopmat<float, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>
#define Lane float
#define Four vec4
#define unpack_sums uintBitsToFloat
#define multiply_add coopMatMulAdd

uvec4 pack_word(float lanes[8]) {
  uvec4 word;
  EACH(pair, 4) word[pair] = pack_halves(vec2(lanes[2 * pair], lanes[2 * pair + 1]));
  return word;
}

uint staged_row(uint row, uint rows) { return row; }

Left load_left(uint word, uint pitch) {
  Left fragment;
  coopMatLoad(fragment, stage, word, pitch, gl_CooperativeMatrixLayoutRowMajor);
  return fragment;
}

Right load_right(uint word, uint pitch, uint rows) {
  Right fragment;
  coopMatLoad(fragment, stage, word, pitch, gl_CooperativeMatrixLayoutColumnMajor);
  return fragment;
}

Right load_right_across(uint word, uint pitch) {
  Right fragment;
  coopMatLoad(fragment, stage, word, pitch, gl_CooperativeMatrixLayoutRowMajor);
  return fragment;
}

Accumulator load_accumulator(uint word, uint pitch) {
  Accumulator accumulator;
  coopMatLoad(accumulator, stage, word, pitch, gl_CooperativeMatrixLayoutRowMajor);
  return accumulator;
}

void stage_accumulator(Accumulator accumulator, uint word, uint pitch) {
  coopMatStore(accumulator, stage, word, pitch, gl_CooperativeMatrixLayoutRowMajor);
}
