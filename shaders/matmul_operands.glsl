// A GEMM's operands, a word at a time, with zeros past K. An implicit GEMM, which defines the macros of window.glsl and
// CHANNELS, differs only in where its left operand lies: a row is a pixel, k counts channels within taps, and the batch
// counts groups.

#include "matmul_order.glsl"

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
