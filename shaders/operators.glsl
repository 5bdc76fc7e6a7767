// The operators, and NUMBER(T, x) for conversion, under names that kernels can use on elements of any type.
#if PAIRED_INT64
#include "pairs.glsl"
#define NUMBER(T, x) CONVERSION(T, x)
#define CONVERSION(T, x) to_##T(x)
#else
#define NUMBER(T, x) T(x)
#define is_set(x) ((x) != 0)
#define is_less(a, b) ((a) < (b))
#define apply_less_equal(a, b) int((a) <= (b))
#define apply_neg(x) (-(x))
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
