// Affine quantization whose codes are declared as bytes, of which each holds four.

#undef OPERAND_CODES_BITS
#define OPERAND_CODES_BITS 2

#include "decode_affine.glsl"
