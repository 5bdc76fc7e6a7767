// The operators, and NUMBER(T, x) for conversion, under names that kernels can use on elements of any type.

// By its bit, since a device's own negation may take a subnormal number for zero.
float apply_neg(float x) { return uintBitsToFloat(floatBitsToUint(x) ^ 0x80000000u); }
int apply_neg(int x) { return -x; }
uint apply_neg(uint x) { return -x; }
#if INT64
int64_t apply_neg(int64_t x) { return -x; }
uint64_t apply_neg(uint64_t x) { return -x; }
#endif
#if FLOAT64
double apply_neg(double x) { return -x; }
#endif

#if PAIRED_INT64
#include "pairs.glsl"
#define NUMBER(T, x) CONVERSION(T, x)
#define CONVERSION(T, x) to_##T(x)
#else
#define NUMBER(T, x) T(x)
#define is_set(x) ((x) != 0)
#define is_less(a, b) ((a) < (b))
#define apply_less_equal(a, b) int((a) <= (b))
#define apply_add(a, b) ((a) + (b))
#define apply_sub(a, b) ((a) - (b))
#define apply_mul(a, b) ((a) * (b))
#define apply_bit_and(a, b) ((a) & (b))
#define apply_bit_or(a, b) ((a) | (b))
#define apply_bit_xor(a, b) ((a) ^ (b))
#define quotient(a, b) ((a) / (b))
#define shifted_left(a, bits) ((a) << (bits))
#define shifted_right(a, bits) ((a) >> (bits))
#endif

#define is_nan(x) isnan(NUMBER(float, x))
