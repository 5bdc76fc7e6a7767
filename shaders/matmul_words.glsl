// Where the words of a GEMM's operands lie. An index is the sum of a row's part, which is found once, and a column's,
// which a step finds once for all its rows. Rows past the edge repeat the last one, since their results are never
// stored.
//
// An implicit GEMM defines the macros of window.glsl, CHANNELS, PADDED, and TAP_RUN: K takes so many channels under
// every tap before it goes on to the next ones, so that neighbouring taps find their pixels in the cache.
// With GUARDED, words past the end of K are zeros. Without, K is whole steps, and those past its end repeat the last.

// The indices in both count words.
struct Row {
  int index;
  uint inside;  // For each axis, a bit for each tap that falls within the image.
};

struct Column {
  int left, right;
  uint tap;  // Its three bits among those.
  bool found;
};

uint first_k, last_k, steps;

// A row may begin before its tensor does, in the padding.
int in_words(uint index) { return int(index) >> 3; }

Row right_row(uint fragment, uint within) {
  const uint first = fragment / run_fragments * run_fragments * FRAGMENT_N + fragment % run_fragments * SUM_COLUMNS;
  const uint n = min(own_n + first + within, N - 1);
  return Row(right_HALVES == 1 ? in_words(right_index(batch, n, 0)) : int(n), 0);
}

#ifdef WINDOW
#include "window.glsl"
const ivec3 first_bits = ivec3(0, WINDOW.x, WINDOW.x + WINDOW.y);
#endif

Row left_row(uint fragment, uint within) {
  const uint m = min(own_m + fragment * FRAGMENT_M + within, M - 1);
#ifdef WINDOW
  const Anchor anchor = anchor_at(m);
  Row row = Row(in_words(left_index(anchor.image, anchor.origin.x, anchor.origin.y, anchor.origin.z, batch, 0)), 0);
#if PADDED
  EACH(axis, 3) EACH(tap, WINDOW[axis]) {
    const bool inside = uint(anchor.origin[axis]) + tap * DILATION[axis] < uint(INPUT_SIZE[axis]);
    if (inside) row.inside |= 1u << first_bits[axis] + tap;
  }
#endif
  return row;
#else
  return Row(in_words(left_index(IN_MEMORY_ORDER(batch, m), 0)), 0);
#endif
}

Column column_at(uint step, uint chunk, uint within) {
  const uint start = first_k + (GUARDED == 1 ? step : min(step, steps - 1)) * tile_k + chunk * CHUNK_K;
  const bool found = GUARDED == 0 || start + within < last_k;
#ifdef WINDOW
  // Where a chunk has one tap, all lanes have the same.
  const uint run = (start + (TAP_RUN % CHUNK_K == 0 ? 0 : within)) / TAP_RUN, tap = run % taps;
  const uint channel = run / taps * TAP_RUN + start + within - run * TAP_RUN;
  uint rest = tap;
  const ivec3 place = unflatten(rest, WINDOW), reach = place * DILATION;
  const uvec3 bits = PADDED == 1 ? uvec3(1) << first_bits + place : uvec3(0);
  return Column(in_words(left_index(0, reach.x, reach.y, reach.z, 0, channel) - left_index(0, 0, 0, 0, 0, 0)),
                in_words(tap * CHANNELS + channel), bits.x | bits.y | bits.z, found);
#else
  return Column(in_words(start + within), in_words(start + within), 0, found);
#endif
}

uvec4 left_word(Row row, Column column) {
  const bool found = column.found && (column.tap & ~row.inside) == 0;
  return found ? left_unit_at(row.index + column.left) : uvec4(0);
}

#if right_HALVES
uvec4 right_word(Row row, Column column) { return column.found ? right_unit_at(row.index + column.right) : uvec4(0); }
#else
// A quantized weight is decoded as it is read, so `row.index` is the number of its row and no address. A branch would
// make its reads wait for others.
uvec4 right_word(Row row, Column column) {
  const uvec4 word = pack_word(right(batch, row.index, column.found ? column.right * WORD_LANES : 0));
  return column.found ? word : uvec4(0);
}
#endif
