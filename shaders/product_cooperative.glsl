// The tier of VK_KHR_cooperative_matrix: a team is a subgroup, a word holds eight halves, and sums are fp32.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require

#define Left coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define Sum coopmat<float, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>
#define Four vec4
#define unpack_sums uintBitsToFloat
#define multiply_add coopMatMulAdd

uvec4 pack_word(float lanes[8]) {
  uvec4 word;
  EACH(pair, 4) word[pair] = pack_halves(vec2(lanes[2 * pair], lanes[2 * pair + 1]));
  return word;
}

uint right_start(uint row) { return (tile_m + row) * pitch; }

Left load_left(uint row, uint word) {
  Left fragment;
  coopMatLoad(fragment, stage, row * pitch + word, pitch, gl_CooperativeMatrixLayoutRowMajor);
  return fragment;
}

Right load_right(uint row, uint word) {
  Right fragment;
  coopMatLoad(fragment, stage, right_start(row) + word, pitch, gl_CooperativeMatrixLayoutColumnMajor);
  return fragment;
}

void stage_sum(Sum sum, uint word) { coopMatStore(sum, stage, word, sum_pitch, gl_CooperativeMatrixLayoutRowMajor); }
