// What every kernel starts with. Names in capitals that no file defines come from backend/execution/kernel.cpp and
// from the kernel's execution.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_samplerless_texture_functions : require
#if INT64
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#endif
#if FLOAT16
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#endif
#if STORAGE8
#extension GL_EXT_shader_8bit_storage : require
#endif
#if STORAGE16
#extension GL_EXT_shader_16bit_storage : require
#endif
#ifdef SUBGROUP_SIZE
#extension GL_KHR_shader_subgroup_shuffle : require
#endif
#ifdef SUBGROUP_ARITHMETIC
#extension GL_KHR_shader_subgroup_arithmetic : require
#endif

// Float controls. Each holds for results of one width, and none forbids fusing a multiplication with an addition.
#extension GL_EXT_spirv_intrinsics : require
#if ROUNDS_HALVES
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4467], 4462, 16);  // RoundingModeRTE
#endif
#define PRESERVE_SPECIALS(bits)                                                              \
  spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4466], 4461, \
                       bits)  // SignedZeroInfNanPreserve
#if PRESERVED_WIDTHS & 16
PRESERVE_SPECIALS(16);
#endif
#if PRESERVED_WIDTHS & 32
PRESERVE_SPECIALS(32);
#endif
#if PRESERVED_WIDTHS & 64 && FLOAT64
PRESERVE_SPECIALS(64);
#endif

layout(local_size_x = THREADS) in;

layout(push_constant) uniform Parameters {
  uvec4 given[PARAMETER_VECTORS];
#ifdef ROW_BY_ROW
  uint workgroup_row;
#endif
};
#ifndef ROW_BY_ROW
#define workgroup_row gl_WorkGroupID.y
#endif

#define EACH(index, count) [[unroll]] for (uint index = 0; index < (count); ++index)

// Workgroups are laid out in rows, since one axis holds too few. The last row may reach past WORKGROUPS.
uint workgroup_index() { return workgroup_row * gl_NumWorkGroups.x + gl_WorkGroupID.x; }

// With subgroups, neighbours by this number share one. Vulkan does not promise that of the local index.
uint thread_index() {
#ifdef SUBGROUP_SIZE
  return gl_SubgroupID * SUBGROUP_SIZE + gl_SubgroupInvocationID;
#else
  return gl_LocalInvocationID.x;
#endif
}

uint item_index() { return workgroup_index() * THREADS + thread_index(); }

// x / divisor. With SMALL_QUOTIENTS, x is below 2^20, where floats are exact enough and take a fifth of the time.
uint divided(uint x, uint divisor) {
#ifdef SMALL_QUOTIENTS
  return uint((float(x) + 0.5) * (1 / float(divisor)));
#else
  return x / divisor;
#endif
}

#define INFINITY uintBitsToFloat(0x7F800000u)
#define NOT_A_NUMBER uintBitsToFloat(0x7FC00000u)

#ifdef EXP_LOSES_NAN
float exp_or_nan(float x) { return isnan(x) ? x : exp(x); }
float exp2_or_nan(float x) { return isnan(x) ? x : exp2(x); }
#define exp exp_or_nan
#define exp2 exp2_or_nan
#endif

// A device's quotient may be 2.5 ulp off, which floor and ceil turn into a whole unit. One step mends it.
float exact_quotient(float a, float b) {
  precise const float rough = a / b;
  precise const float better = fma(fma(-rough, b, a), 1 / b, rough);
  return abs(better) < INFINITY ? better : rough;
}

#include "operators.glsl"
#include "types.glsl"
