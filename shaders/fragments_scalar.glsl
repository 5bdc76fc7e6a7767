// The tier that every device has: a single thread takes the place of a subgroup, a word holds four numbers of 32 bits,
// and a fragment is one row by four columns.

#if INTEGER
#define Lane int
#define Four ivec4
#define unpack_sums ivec4
#define pack_sums uvec4
#else
#define Lane float
#define Four vec4
#define unpack_sums uintBitsToFloat
#define pack_sums floatBitsToUint
#endif

uvec4 pack_word(Lane lanes[4]) { return pack_sums(Four(lanes[0], lanes[1], lanes[2], lanes[3])); }

#define MULTIPLY(a, b) ((a) * (b))
#include "staged_words.glsl"
