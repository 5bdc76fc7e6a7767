// A GEMM's operands, a word at a time, with zeros past K. An implicit GEMM, which defines the macros of window.glsl and
// CHANNELS, differs only in where its left operand lies: a row is a pixel, k counts channels within taps, and the batch
// counts groups.

#include "matmul_order.glsl"

#ifdef WINDOW
#include "window.glsl"
#define LeftRow Anchor
#define left_row anchor_at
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

#ifdef BYTES

// What is not found of the left operand is LEFT_PADDING. Past K that meets the right operand's zeros.
uvec4 left_word(uint batch, LeftRow row, uint k) {
  const uint each_byte = 0x01010101u;
#if left_VECTORIZED && left_LANES == 16
  FIND_LEFT(k);
  const uint index = left_index(LEFT_AT(k));
  const uvec4 word = found ? left_unit(index) : uvec4(LEFT_PADDING * each_byte);
#else
  int lanes[WORD_LANES];
  EACH(lane, WORD_LANES) lanes[lane] = int(LEFT_PADDING);
  FILL_LANES(left, FIND_LEFT, LEFT_AT);
  const uvec4 word = pack_word(lanes);
#endif
  return word ^ (LEFT_EXCESS * each_byte);
}

uvec4 right_word(uint batch, uint row, uint k) {
#if right_VECTORIZED && right_LANES == 16
  STORED_WORD(right, FIND_RIGHT, RIGHT_AT);
#else
  ASSEMBLED_WORD(right, FIND_RIGHT, RIGHT_AT);
#endif
}

#else

uvec4 left_word(uint batch, LeftRow row, uint k) {
#if left_HALVES && COOPERATIVE
  STORED_WORD(left, FIND_LEFT, LEFT_AT);
#else
  ASSEMBLED_WORD(left, FIND_LEFT, LEFT_AT);
#endif
}

uvec4 right_word(uint batch, uint row, uint k) {
#if right_HALVES && COOPERATIVE
  STORED_WORD(right, FIND_RIGHT, RIGHT_AT);
#else
  ASSEMBLED_WORD(right, FIND_RIGHT, RIGHT_AT);
#endif
}

#endif
