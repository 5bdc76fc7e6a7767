// The tier of VK_KHR_cooperative_matrix (tensor cores): a word holds eight halves, and accumulators are fp32.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require

// With SWAPPED the device multiplies the transposes, in the other order. Nothing outside this file can tell.
#ifdef SWAPPED
#define Left coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_M, gl_MatrixUseB>
#define Right coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_N, FRAGMENT_K, gl_MatrixUseA>
#define Accumulator coopmat<float, gl_ScopeSubgroup, FRAGMENT_N, FRAGMENT_M, gl_MatrixUseAccumulator>
#define multiply_add(left, right, sums) coopMatMulAdd(right, left, sums)
#define BY_ROWS gl_CooperativeMatrixLayoutColumnMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutRowMajor
#else
#define Left coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define Accumulator coopmat<float, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>
#define multiply_add coopMatMulAdd
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor
#endif
#define Lane float
#define Four vec4
#define unpack_sums uintBitsToFloat

uvec4 pack_word(float lanes[8]) {
  uvec4 word;
  EACH(pair, 4) word[pair] = pack_halves(vec2(lanes[2 * pair], lanes[2 * pair + 1]));
  return word;
}

#include "staged_matrices.glsl"
