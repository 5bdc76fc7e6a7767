// The tier that every device has: a team is one thread, a word holds four numbers of 32 bits, and a fragment is one
// row by four columns.

#if INTEGER
#define Four ivec4
#define unpack_sums ivec4
#define pack_sums uvec4
#else
#define Four vec4
#define unpack_sums uintBitsToFloat
#define pack_sums floatBitsToUint
#endif

#define Left Four
#define Sum Four
struct Right {
  Four columns[4];
};

uvec4 pack_word(left_TYPE lanes[4]) { return pack_sums(Four(lanes[0], lanes[1], lanes[2], lanes[3])); }

// A fragment's four rows lie far apart, so that neighbouring threads read neighbouring rows, in different banks.
uint right_start(uint row) { return (tile_m + row % 4 * (tile_n / 4) + row / 4) * pitch; }

Left load_left(uint row, uint word) { return unpack_sums(stage[row * pitch + word]); }

Right load_right(uint row, uint word) {
  Right fragment;
  EACH(column, 4) fragment.columns[column] = unpack_sums(stage[right_start(row + column) + word]);
  return fragment;
}

Sum multiply_add(Left row, Right fragment, Sum sum) {
  EACH(k, 4) EACH(column, 4) sum[column] += row[k] * fragment.columns[column][k];
  return sum;
}

void stage_sum(Sum sum, uint word) { stage[word] = pack_sums(sum); }
