// Asks a device which lane of a subgroup holds which element of a cooperative matrix, which Vulkan leaves open. It
// loads matrices whose elements are their own positions, and reports each lane's. Then it fills both operands element
// by element, as the kernels do, and reports their product. Expects FRAGMENT_M, N and K, and THREADS for one subgroup.
// The operands' elements become their positions modulo LEFT_PERIOD and RIGHT_PERIOD.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_shader_subgroup_basic : require

layout(local_size_x = THREADS) in;

// The left, the right and the accumulator's positions, and the product.
layout(binding = 0) restrict writeonly buffer Report {
  int lengths[4];
  float elements[4][THREADS][MOST_ELEMENTS];
};

const uint half_pitch = 16 / 8, float_pitch = 16 / 4, floats_start = 16 * half_pitch;
shared uvec4 stage[floats_start + 16 * float_pitch];

#define EACH(index, count) [[unroll]] for (uint index = 0; index < (count); ++index)
#define pack_halves packHalf2x16
#include "fragments_cooperative.glsl"

#define REPORT(which, matrix)                      \
  if (lane == 0) lengths[which] = matrix.length(); \
  for (int e = 0; e < min(matrix.length(), MOST_ELEMENTS); ++e) elements[which][lane][e] = float(matrix[e])

void main() {
  const uint lane = gl_SubgroupInvocationID;
  for (uint word = lane; word < floats_start; word += THREADS) {
    float positions[8];
    EACH(index, 8) positions[index] = 8 * word + index;
    stage[word] = pack_word(positions);
  }
  for (uint word = lane; word < 16 * float_pitch; word += THREADS) {
    stage[floats_start + word] = floatBitsToUint(vec4(4 * word + uvec4(0, 1, 2, 3)));
  }
  barrier();
  Left left = load_left(0, half_pitch);
  Right right = load_right(0, half_pitch, FRAGMENT_N);
  Accumulator sums = load_accumulator(floats_start, float_pitch);
  REPORT(0, left);
  REPORT(1, right);
  REPORT(2, sums);
  for (int e = 0; e < left.length(); ++e) left[e] = float16_t(uint(left[e]) % LEFT_PERIOD);
  for (int e = 0; e < right.length(); ++e) right[e] = float16_t(uint(right[e]) % RIGHT_PERIOD);
  sums = multiply_add(left, right, sums);
  REPORT(3, sums);
}
