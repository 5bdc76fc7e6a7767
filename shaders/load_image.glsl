// Takes the place of load.glsl for an operand that is in an image.

#include "image.glsl"

layout(binding = OPERAND_BINDING) uniform texture2D OPERAND_image;

vec4 OPERAND_texel(uint pixel, uint group) { return texelFetch(OPERAND_image, OPERAND_place(pixel, group), 0); }

// The texel that holds the element at `index`.
vec4 OPERAND_around(uint index) { return OPERAND_texel(index / OPERAND_CHANNELS, index % OPERAND_CHANNELS / 4); }

#if OPERAND_HALVES
uvec4 OPERAND_unit(uint index) {
  const vec4 low = OPERAND_around(index), high = OPERAND_around(index + 4);
  return uvec4(packHalf2x16(low.xy), packHalf2x16(low.zw), packHalf2x16(high.xy), packHalf2x16(high.zw));
}
#endif

float[OPERAND_LANES] OPERAND(OPERAND_COORDINATES) {
  float values[OPERAND_LANES];
#if OPERAND_WHOLE_TEXELS
  EACH(part, OPERAND_LANES / 4) {
    const vec4 texel = OPERAND_around(OPERAND_index(OPERAND_ARGUMENTS + part * 4));
    EACH(lane, 4) values[part * 4 + lane] = texel[lane];
  }
#else
  EACH(lane, OPERAND_LANES) {
    const uint index = OPERAND_index(OPERAND_ARGUMENTS + lane);
    values[lane] = OPERAND_around(index)[index % OPERAND_CHANNELS % 4];
  }
#endif
  return values;
}
