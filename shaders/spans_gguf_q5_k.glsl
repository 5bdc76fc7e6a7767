// Spans of Q5_K.
#define OPERAND_FIFTH_BITS
#include "spans_gguf_q4_k.glsl"
