// Takes the place of store.glsl for an operand that is in an image. A store owns whole texels.

#include "image.glsl"

#if OPERAND_BITS == 16
layout(binding = OPERAND_BINDING, rgba16f) restrict writeonly uniform image2D OPERAND_image;
#else
layout(binding = OPERAND_BINDING, rgba32f) restrict writeonly uniform image2D OPERAND_image;
#endif

void OPERAND_put(uint pixel, uint group, vec4 texel) {
  if (OPERAND_BITS == 16) EACH(lane, 4) texel[lane] = convertible_half(texel[lane]);
  imageStore(OPERAND_image, OPERAND_place(pixel, group), texel);
}

void OPERAND_store(OPERAND_COORDINATES, float values[OPERAND_LANES]) {
  EACH(part, OPERAND_LANES / 4) {
    const uint index = OPERAND_index(OPERAND_ARGUMENTS + part * 4);
    vec4 texel;
    EACH(lane, 4) texel[lane] = values[part * 4 + lane];
    OPERAND_put(index / OPERAND_CHANNELS, index % OPERAND_CHANNELS / 4, texel);
  }
}
