// GEMM on the workgroup-scope matrices of VK_NV_cooperative_matrix2, whose driver stages and shares out a whole tile.
// All three matrices have evenly spaced rows that start at whole words.
//
// Expects the operands `left` and `right`, a result, the macros of matmul_order.glsl, and:
//   M, N, FIXED_K                               the sizes
//   TILE_M, N, K                                the tile and its step, of which UNROLLED make one iteration
//   LEFT_STRIDE, RIGHT_STRIDE, TARGET_STRIDE    the elements from one row to the next
//   WHOLE_TILES                                 whether no tile or step is partial
//   HAS_EPILOGUE
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_NV_cooperative_matrix2 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int16 : require

#define BAND 8
#include "matmul_order.glsl"

#define Tile(T) coopmat<T, gl_ScopeWorkgroup, TILE_M, TILE_N, gl_MatrixUseAccumulator>
#define CLAMPED gl_CooperativeMatrixClampModeConstantNV
#if WHOLE_TILES
#define OPERAND_MODE gl_CooperativeMatrixClampModeUndefinedNV
#else
#define OPERAND_MODE CLAMPED
#endif

// The mask changes nothing, and tells the compiler that rows are aligned.
#define MATRIX(mode, rows, columns, stride) \
  setTensorLayoutStrideNV(setTensorLayoutDimensionNV(createTensorLayoutNV(2, mode), rows, columns), (stride) & ~7u, 1)

#define MULTIPLY_STEP(mode, k)                                                                                   \
  {                                                                                                              \
    coopmat<float16_t, gl_ScopeWorkgroup, TILE_M, TILE_K, gl_MatrixUseA> x;                                      \
    coopmat<float16_t, gl_ScopeWorkgroup, TILE_K, TILE_N, gl_MatrixUseB> y;                                      \
    coopMatLoadTensorNV(x, left_page0.units, left_start,                                                         \
                        sliceTensorLayoutNV(MATRIX(mode, M, FIXED_K, LEFT_STRIDE), first_m, TILE_M, k, TILE_K)); \
    coopMatLoadTensorNV(y, right_page0.units, right_start,                                                       \
                        sliceTensorLayoutNV(MATRIX(mode, N, FIXED_K, RIGHT_STRIDE), first_n, TILE_N, k, TILE_K), \
                        createTensorViewNV(2, false, 1, 0));                                                     \
    accumulators = coopMatMulAdd(x, y, accumulators);                                                            \
  }

float finished(const in uint row, const in uint column, const in float sum) {
  return epilogue(IN_MEMORY_ORDER(batch, min(first_m + row, M - 1)), min(first_n + column, N - 1), float[1](sum))[0];
}

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  // Never true. The validation layers know no tensor loads and stores, and report a race on a buffer that seems unused.
  if (M == 0) target_put(0, left_unit(0) | right_unit(0));
  find_tile(TILE_M, TILE_N);
  const uint left_start = left_index(IN_MEMORY_ORDER(batch, 0), 0) / 8, right_start = right_index(batch, 0, 0) / 8;
  Tile(float) accumulators = Tile(float)(0);
  [[dont_unroll]] for (uint k = 0; k < FIXED_K; k += UNROLLED * TILE_K) {
    EACH(step, UNROLLED) MULTIPLY_STEP(OPERAND_MODE, k + step * TILE_K)
  }
#if HAS_EPILOGUE
  coopMatPerElementNV(accumulators, accumulators, finished);
#endif
#if target_BITS == 16
#define Stored Tile(float16_t)
#else
#define Stored Tile(float)
#endif
  coopMatStoreTensorNV(
      Stored(accumulators), target_page0.units, target_index(IN_MEMORY_ORDER(batch, 0), 0) & ~7u,
      sliceTensorLayoutNV(MATRIX(CLAMPED, M, N & ~7u, TARGET_STRIDE), first_m, TILE_M, first_n, TILE_N));
}
