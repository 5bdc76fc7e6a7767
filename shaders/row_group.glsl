// Row groups of ROW_GROUP_SIZE threads, whose members lie MEMBER_STRIDE apart. The includer defines `Partial`, what one
// member knows, and `Partial combine(Partial, Partial)`.

#ifdef SUBGROUP_SIZE
#define SHUFFLED SUBGROUP_SIZE
#else
#define SHUFFLED 1
#endif

#if ROW_GROUP_SIZE * MEMBER_STRIDE > SHUFFLED
shared Partial partials[THREADS];
#endif

// Combines what all members of a row group hold, for each of them. Every thread of the workgroup must call it.
Partial across_row_group(Partial own) {
#ifdef SUBGROUP_SIZE
  [[unroll]] for (uint step = MEMBER_STRIDE; step < min(ROW_GROUP_SIZE * MEMBER_STRIDE, SHUFFLED); step *= 2) {
    own = combine(own, subgroupShuffleXor(own, step));
  }
#endif
#if ROW_GROUP_SIZE * MEMBER_STRIDE > SHUFFLED && ROW_GROUP_SIZE * MEMBER_STRIDE <= 8 * SHUFFLED && \
    MEMBER_STRIDE <= SHUFFLED
  // Few subgroups meet once, and each reads what all have.
  const uint first = thread_index() & ~(ROW_GROUP_SIZE * MEMBER_STRIDE - SHUFFLED);
  partials[thread_index()] = own;
  barrier();
  own = partials[first];
  EACH(other, ROW_GROUP_SIZE * MEMBER_STRIDE / SHUFFLED - 1)
  own = combine(own, partials[first + (other + 1) * SHUFFLED]);
  barrier();
#elif ROW_GROUP_SIZE * MEMBER_STRIDE > SHUFFLED
  [[unroll]] for (uint step = max(MEMBER_STRIDE, SHUFFLED); step < ROW_GROUP_SIZE * MEMBER_STRIDE; step *= 2) {
    partials[thread_index()] = own;
    barrier();
    own = combine(own, partials[thread_index() ^ step]);
    barrier();
  }
#endif
  return own;
}
