// Decodes a block of affine quantization, as DequantizeLinear defines it: (code - zero point) * scale. See
// load_blocks.glsl. A block is a whole number of units of memory, so each word of a run's codes comes in one read.

// The unit of memory that holds an element of a field, and that element's bits from there.
#define UNIT_OF(field, index) \
  OPERAND_bytes_unit(OPERAND_bytes_index(block + field##_START + (index) * field##_BITS / 8))
#define BITS_IN(unit, field, index) \
  bits_of(unit, (field##_START * 8 + (index) * field##_BITS) % OPERAND_bytes_UNIT_BITS)

// Reading and decoding are apart, so that a kernel can start many reads before it waits for the first.
#define OPERAND_READS_AHEAD
const uint OPERAND_read_lanes = min(OPERAND_RUN, 64 / OPERAND_CODES_BITS);
struct OPERAND_Units {
  OPERAND_bytes_UNIT codes[OPERAND_RUN / OPERAND_read_lanes], scale, zero_point;
};

OPERAND_Units OPERAND_read_units(uint block, uint first) {
  OPERAND_Units units;
  EACH(read, OPERAND_RUN / OPERAND_read_lanes) {
    units.codes[read] = UNIT_OF(OPERAND_CODES, first + read * OPERAND_read_lanes);
  }
#ifdef OPERAND_SCALES_START
  units.scale = UNIT_OF(OPERAND_SCALES, first / OPERAND_GROUP_SIZE);
#endif
#ifdef OPERAND_ZERO_POINTS_START
  units.zero_point = UNIT_OF(OPERAND_ZERO_POINTS, first / OPERAND_GROUP_SIZE);
#endif
  return units;
}

OPERAND_TYPE[OPERAND_RUN] OPERAND_decode_units(OPERAND_Units units, uint first) {
  const uint bits = OPERAND_CODES_BITS, group = first / OPERAND_GROUP_SIZE, read_lanes = OPERAND_read_lanes;
#ifdef OPERAND_ZERO_POINTS_START
  const OPERAND_TYPE zero_point = OPERAND_ZERO_POINTS_DECODE(BITS_IN(units.zero_point, OPERAND_ZERO_POINTS, group));
#else
#define OPERAND_ZERO_POINTS_BITS 0
  const OPERAND_TYPE zero_point = 0;
#endif
  uvec2 codes[OPERAND_RUN / read_lanes];
  EACH(read, OPERAND_RUN / read_lanes) {
    codes[read] = BITS_IN(units.codes[read], OPERAND_CODES, read_lanes * bits == 64 ? 0 : first);
  }
  OPERAND_TYPE values[OPERAND_RUN];
#ifdef OPERAND_SCALES_START
  const float scale = OPERAND_SCALES_DECODE(BITS_IN(units.scale, OPERAND_SCALES, group));
  // Converting integers is too slow to keep up with memory. A code is instead laid into the mantissa of a power of two
  // in which its bits count in ones. One shift serves the codes of twelve bits, and leaves a product with a 16-bit
  // scale exact. With its top bit flipped, a signed code is an unsigned one that is `middle` too large.
  const uint mask = (1u << bits) - 1, together = 12 / bits;
  const uint middle = OPERAND_CODES_DECODE(uvec2(~0u)) < 0 ? 1u << (bits - 1) : 0;
  EACH(lane, OPERAND_RUN) {
    const uint own = lane % (32 / bits), place = 23 - bits * (together - own % together);
    const uint word = codes[lane / read_lanes][lane % read_lanes * bits / 32];
    const uint moved = place >= own * bits ? word << (place - own * bits) : word >> (own * bits - place);
    const float raised =
        uintBitsToFloat(OPERAND_laid(moved, mask << place, (127 + 23 - place) << 23 | middle << place));
    const float excess = float((1u << (23 - place)) + middle);
#if OPERAND_ZERO_POINTS_BITS > 8
    precise const float value = (raised - excess - zero_point) * scale;
#elif OPERAND_SCALES_BITS > 16
    precise const float value = (raised - (excess + zero_point)) * scale;
#else
    const float value = fma(raised, scale, -(excess + zero_point) * scale);
#endif
    values[lane] = OPERAND_ROUND(value);
  }
#else
  EACH(lane, OPERAND_RUN) {
    const int code = OPERAND_CODES_DECODE(bits_of(codes[lane / read_lanes], lane % read_lanes * bits));
    values[lane] = OPERAND_ROUND(code - zero_point);
  }
#endif
  return values;
}

OPERAND_TYPE[OPERAND_RUN] OPERAND_decode(uint block, uint first) {
  return OPERAND_decode_units(OPERAND_read_units(block, first), first);
}

#undef BITS_IN
#undef UNIT_OF
