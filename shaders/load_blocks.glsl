// Takes the place of load.glsl for a quantized weight, which is dequantized as it is read. Expects its bytes as the
// operand OPERAND_bytes, and the members of its WeightFormat: OPERAND_BLOCK_SIZE, _BLOCK_BYTES and _GROUP_SIZE, and for
// each of _CODES, _SCALES and _ZERO_POINTS that it has, the field's _START, _BITS and _DECODE.

#include "laid_bits.glsl"

// The bits from `bit` on, counted from `byte`. They reach to the end of a unit of memory, which is at least a word.
uvec2 OPERAND_bits(uint byte, uint bit) {
  const uint at = OPERAND_bytes_index(byte + bit / 8);
  return bits_of(OPERAND_bytes_unit(at), at % (OPERAND_bytes_UNIT_BITS / 8) * 8 + bit % 8);
}

// The format's own file follows, and defines this: the elements of the block at the byte `block`, from its element
// `first` on. That is a multiple of their number, which divides the size of a group.
OPERAND_TYPE[OPERAND_RUN] OPERAND_decode(uint block, uint first);

uint OPERAND_index(OPERAND_COORDINATES) { return OPERAND_INDEX; }

OPERAND_TYPE[OPERAND_LANES] OPERAND(OPERAND_COORDINATES) {
  OPERAND_TYPE values[OPERAND_LANES];
  EACH(run, OPERAND_LANES / OPERAND_RUN) {
    const uint index = OPERAND_index(OPERAND_ARGUMENTS + run * OPERAND_RUN);
    const OPERAND_TYPE some[] =
        OPERAND_decode(index / OPERAND_BLOCK_SIZE * OPERAND_BLOCK_BYTES, index % OPERAND_BLOCK_SIZE);
    EACH(lane, OPERAND_RUN) values[run * OPERAND_RUN + lane] = some[lane];
  }
  return values;
}
