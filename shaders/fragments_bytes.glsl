// The tiers for int8, with exact sums in int32: cooperative matrices, or else a single thread that takes the place of a
// subgroup, whose fragment is one row of sixteen bytes by four columns. With DOT_PRODUCTS it multiplies four at once.

#define Lane int
#define Four ivec4
#define unpack_sums ivec4

uvec4 pack_word(int lanes[WORD_LANES]) {
  uvec4 word = uvec4(0);
  EACH(lane, WORD_LANES) word[lane / 4] |= (uint(lanes[lane]) & 0xFFu) << (lane % 4 * 8);
  return word;
}

#if COOPERATIVE
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require

#define Left coopmat<int8_t, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define Right coopmat<int8_t, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define Accumulator coopmat<int, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>
#define multiply_add coopMatMulAdd
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor
#include "staged_matrices.glsl"

#else

#if DOT_PRODUCTS
// OpSDot, whose last operand says that the bytes are packed. Older releases of glslang have no name for it.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [ 6018, 6019 ],
                  id = 4450) int packed_dot(int a, int b, spirv_literal int format);
int dot_bytes(int a, int b) { return packed_dot(a, b, 0); }
#else
int dot_bytes(int a, int b) {
  int sum = 0;
  EACH(lane, 4) sum += bitfieldExtract(a, int(lane) * 8, 8) * bitfieldExtract(b, int(lane) * 8, 8);
  return sum;
}
#endif

#define pack_sums uvec4
#define MULTIPLY dot_bytes
#include "staged_words.glsl"

#endif
