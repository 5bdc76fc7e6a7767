// Where an operand's elements lie in its image: see ImageForm in backend/execution/device_tensor.hpp.

#define OPERAND_CHANNELS uvec3(OPERAND_SIZES).x

uint OPERAND_index(OPERAND_COORDINATES) { return OPERAND_INDEX; }

ivec2 OPERAND_place(uint pixel, uint group) {
  const uint plane = uvec3(OPERAND_SIZES).y, width = uvec3(OPERAND_SIZES).z;
  const uint texel = (pixel / plane * ((OPERAND_CHANNELS + 3) / 4) + group) * plane + pixel % plane;
  return ivec2(texel % width, texel / width);
}
