// Writes an operand. This file is included once for each, with the operand's name in place of the word in capitals.

#define DECLARE(n)                                                                                \
  layout(binding = OPERAND_BINDING + n) restrict buffer OPERAND_Page##n { OPERAND_UNIT units[]; } \
  OPERAND_page##n;
OPERAND_EACH_PAGE(DECLARE)
#undef DECLARE

// Stores the low end of `words` at the element `index`.
void OPERAND_put(uint index, uvec4 words) {
  const uint per_unit = OPERAND_UNIT_BITS / OPERAND_BITS;
  const uint at = index / per_unit;
#if OPERAND_VECTORIZED || OPERAND_UNIT_BITS == OPERAND_BITS
#if OPERAND_UNIT_BITS <= 32
#define ASSIGN(unit) unit = OPERAND_UNIT(words.x);
#else
#define ASSIGN(unit) unit = OPERAND_UNIT(words);
#endif
#else
  // The device cannot store less than a word, and other threads own the rest of this one.
  const uint shift = index % per_unit * OPERAND_BITS;
#define ASSIGN(unit)                                       \
  atomicAnd(unit, ~(((1u << OPERAND_BITS) - 1) << shift)); \
  atomicOr(unit, words.x << shift);
#endif
#define PUT(n)                                             \
  if (n > 0 && at / OPERAND_PAGE_UNITS == n) {             \
    ASSIGN(OPERAND_page##n.units[at % OPERAND_PAGE_UNITS]) \
    return;                                                \
  }
  OPERAND_EACH_PAGE(PUT)
  ASSIGN(OPERAND_page0.units[at])
#undef PUT
#undef ASSIGN
}

uint OPERAND_index(OPERAND_COORDINATES) { return OPERAND_INDEX; }

// Stores elements from the given one on. The last coordinate is a multiple of their number.
void OPERAND_store(OPERAND_COORDINATES, OPERAND_TYPE values[OPERAND_LANES]) {
#if OPERAND_VECTORIZED
  const uint per_unit = OPERAND_UNIT_BITS / OPERAND_BITS;
  const uint index = OPERAND_index(OPERAND_ARGUMENTS);
  EACH(part, OPERAND_LANES / per_unit) {
    uvec4 words = uvec4(0);
#if OPERAND_HALF_PAIRS
    EACH(pair, per_unit / 2) {
      words[pair] = pack_halves(vec2(values[part * per_unit + 2 * pair], values[part * per_unit + 2 * pair + 1]));
    }
#else
    EACH(lane, per_unit) {
      const uint bit = lane * OPERAND_BITS;
      const uvec2 bits = OPERAND_ENCODE(values[part * per_unit + lane]);
      words[bit / 32] |= bits.x << (bit % 32);
      if (OPERAND_BITS == 64) words[bit / 32 | 1] = bits.y;
    }
#endif
    OPERAND_put(index + part * per_unit, words);
  }
#else
  EACH(lane, OPERAND_LANES) {
    OPERAND_put(OPERAND_index(OPERAND_ARGUMENTS + lane), uvec4(OPERAND_ENCODE(values[lane]), 0, 0));
  }
#endif
}
