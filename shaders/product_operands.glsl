// The product's operands, a word at a time, with zeros past K. A convolution differs from a matrix product only in
// where its left operand lies: a row is a pixel, k counts channels within taps, and the batch counts groups.

#if GROUPS_INSIDE
#define IN_MEMORY_ORDER(batch, m) m, batch
#else
#define IN_MEMORY_ORDER(batch, m) batch, m
#endif

#ifdef WINDOW
#include "window.glsl"
#define LeftRow Stand
#define left_row stand_at
#define FIND_LEFT(k) \
  ivec3 place;       \
  const bool found = locate(row, (k) / CHANNELS, place) && (k) < K
#define LEFT_AT(k) row.image, place.x, place.y, place.z, batch, (k) % CHANNELS
#else
#define LeftRow uint
#define left_row uint
#define FIND_LEFT(k) const bool found = (k) < K
#define LEFT_AT(k) IN_MEMORY_ORDER(batch, row), k
#endif

#define FIND_RIGHT(k) const bool found = (k) < K
#define RIGHT_AT(k) batch, row, k

// Halves that lie in memory as the tier wants them are taken as they are.
#define STORED_WORD(operand, FIND, AT) \
  FIND(k);                             \
  return found ? operand##_unit(operand##_index(AT(k))) : uvec4(0)

#define ASSEMBLED_WORD(operand, FIND, AT)                                              \
  operand##_TYPE lanes[WORD_LANES];                                                    \
  EACH(lane, WORD_LANES) lanes[lane] = operand##_TYPE(0);                              \
  for (uint part = 0; part < WORD_LANES / operand##_LANES; ++part) {                   \
    const uint part_k = k + part * operand##_LANES;                                    \
    FIND(part_k);                                                                      \
    if (found) {                                                                       \
      const operand##_TYPE values[] = operand(AT(part_k));                             \
      EACH(lane, operand##_LANES) lanes[part * operand##_LANES + lane] = values[lane]; \
    }                                                                                  \
  }                                                                                    \
  return pack_word(lanes)

uvec4 left_word(uint batch, LeftRow row, uint k) {
#if left_HALVES
  STORED_WORD(left, FIND_LEFT, LEFT_AT);
#else
  ASSEMBLED_WORD(left, FIND_LEFT, LEFT_AT);
#endif
}

uvec4 right_word(uint batch, uint row, uint k) {
#if right_HALVES
  STORED_WORD(right, FIND_RIGHT, RIGHT_AT);
#else
  ASSEMBLED_WORD(right, FIND_RIGHT, RIGHT_AT);
#endif
}
