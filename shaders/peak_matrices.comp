#version 460
// The peak rate of the device's cooperative matrices: each subgroup does 8 multiplications a round, from registers.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require

layout(local_size_x = 128) in;
layout(constant_id = 0) const uint rounds = 1;
layout(constant_id = 1) const uint M = 16;
layout(constant_id = 2) const uint N = 16;
layout(constant_id = 3) const uint K = 16;
layout(binding = 0) restrict readonly buffer Source { uvec4 source[]; };
layout(binding = 1) restrict writeonly buffer Target { uvec4 target[]; };

#define Accumulator coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
const int by_rows = gl_CooperativeMatrixLayoutRowMajor;

void main() {
  coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA> left[2];
  coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB> right[4];
  Accumulator sums[8];
  [[unroll]] for (uint row = 0; row < 2; ++row)
    coopMatLoad(left[row], source, 32 * row, 2, by_rows);
  [[unroll]] for (uint column = 0; column < 4; ++column)
    coopMatLoad(right[column], source, 64 + 32 * column, 2, by_rows);
  [[unroll]] for (uint tile = 0; tile < 8; ++tile)
    sums[tile] = Accumulator(0);
  for (uint done = 0; done < rounds; ++done) {
    [[unroll]] for (uint tile = 0; tile < 8; ++tile)
      sums[tile] = coopMatMulAdd(left[tile / 4], right[tile % 4], sums[tile]);
  }
  [[unroll]] for (uint tile = 1; tile < 8; ++tile)
    sums[0] += sums[tile];
  const uint words = M * N / 4;
  coopMatStore(sums[0], target, (gl_WorkGroupID.x * gl_NumSubgroups + gl_SubgroupID) * words, N / 4, by_rows);
}
