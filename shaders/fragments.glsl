// Fragments: small matrices that a subgroup multiplies, out of the includer's `shared uvec4 stage[]`. A staged matrix
// is given by its first word and the words from one row to the next. The right operand has a row for each column of the
// result, at `staged_row` among its `rows`, unless it is loaded `across`.
//
// Expects what `Tier::define` gives (COOPERATIVE, FRAGMENT_M, N and K, SUBGROUP_THREADS, WORD_LANES, BYTES), and
// INTEGER.

#ifdef BYTES
#include "fragments_bytes.glsl"
#elif COOPERATIVE
#include "fragments_cooperative.glsl"
#else
#include "fragments_scalar.glsl"
#endif

// The bodies of functions that give the word at `k` of an operand. FIND(k) sets `found`, or else the word has zeros,
// and AT(k) gives the coordinates. Halves that lie in memory as the tier wants them are taken as they are.
#define STORED_WORD(operand, FIND, AT)       \
  FIND(k);                                   \
  const uint index = operand##_index(AT(k)); \
  return found ? operand##_unit(index) : uvec4(0)

#define ASSEMBLED_WORD(operand, FIND, AT)       \
  Lane lanes[WORD_LANES];                       \
  EACH(lane, WORD_LANES) lanes[lane] = Lane(0); \
  FILL_LANES(operand, FIND, AT);                \
  return pack_word(lanes)

#define FILL_LANES(operand, FIND, AT)                                                  \
  for (uint part = 0; part < WORD_LANES / operand##_LANES; ++part) {                   \
    const uint part_k = k + part * operand##_LANES;                                    \
    FIND(part_k);                                                                      \
    if (found) {                                                                       \
      const Lane values[] = operand(AT(part_k));                                       \
      EACH(lane, operand##_LANES) lanes[part * operand##_LANES + lane] = values[lane]; \
    }                                                                                  \
  }
