// Decodes bitsandbytes' NF4 (4-bit NormalFloat), whose levels are quantiles of a normal distribution.

#define OPERAND_HIGH_FIRST 1

// By selections, since a table that lanes index differently would be read for one lane after another.
float OPERAND_level(uint code) {
  const vec4 low =
      (code & 4) == 0 ? vec4(-1, -0.6961928, -0.52507305, -0.3949175) : vec4(-0.28444138, -0.18477343, -0.091050036, 0);
  const vec4 high =
      (code & 4) == 0 ? vec4(0.0795803, 0.1609302, 0.2461123, 0.33791524) : vec4(0.44070983, 0.562617, 0.72295684, 1);
  const vec4 four = code < 8 ? low : high;
  const vec2 two = (code & 2) == 0 ? four.xy : four.zw;
  return (code & 1) == 0 ? two.x : two.y;
}

#include "decode_levels.glsl"
