// Combines `x` over the lanes whose numbers differ in the bits of the constant `mask`. Not a loop: one with a shuffle
// may stay rolled, and every array that it touches then goes to memory.
#define ACROSS_BIT(x, combine, mask, bit) x = ((mask) & bit) == 0 ? x : combine(x, subgroupShuffleXor(x, bit))
#define ACROSS_LANES(x, combine, mask) \
  ACROSS_BIT(x, combine, mask, 1);     \
  ACROSS_BIT(x, combine, mask, 2);     \
  ACROSS_BIT(x, combine, mask, 4);     \
  ACROSS_BIT(x, combine, mask, 8);     \
  ACROSS_BIT(x, combine, mask, 16);    \
  ACROSS_BIT(x, combine, mask, 32);    \
  ACROSS_BIT(x, combine, mask, 64)
