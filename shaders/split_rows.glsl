// Reductions of rows that are long or lie across memory, as with channels last. `source` is [outer, position, channel].
// A row group takes one word of channels, or CHUNK of them, at the positions of one of PARTS parts. Neighbouring
// threads belong to different row groups, and so read neighbouring words. A word has SLOTS stretches of SPAN lanes,
// each in a row of its own.
//
// The includer defines `Partial`, `Partial combine(Partial, Partial)`, and `Partial partial_of(x, inside)` for
// TOGETHER stretches. Those that are not inside repeat an element of the row. `SplitRows::dispatch` gives the macros.

#define ROW_GROUPS (THREADS / ROW_GROUP_SIZE)
#define SLOTS (source_LANES / SPAN)

struct Share {
  uint outer, part, word, member;
  bool is_real;
};

Share own_share() {
  const uint all = OUTER * WORDS * PARTS, index = workgroup_index() * ROW_GROUPS + thread_index() % ROW_GROUPS;
  const uint nearest = min(index, all - 1), line = nearest / WORDS;
  return Share(line % OUTER, line / OUTER, nearest % WORDS, thread_index() / ROW_GROUPS, index < all);
}

// An item is one word of a position, and a row group reads a batch of them at once. The parts follow each other, since
// an H100 takes a tenth longer over parts that interleave. They are as even as can be, and empty past the last batch.
#define BATCH_ITEMS (TOGETHER * ROW_GROUP_SIZE)
uint first_batch(uint part) {
  const uint batches = (ITEMS + BATCH_ITEMS - 1) / BATCH_ITEMS;
  return part * (batches / PARTS) + min(part, batches % PARTS);
}
uint item_at(Share share, uint batch, uint step) { return batch * BATCH_ITEMS + step * ROW_GROUP_SIZE + share.member; }
#define AT(share, item) share.outer, (item) / CHUNK, (share.word * CHUNK + (item) % CHUNK) * source_LANES

// What this thread's items come to. Reads past the end are moved and not skipped, since a branch would make them wait
// for each other.
Partial[SLOTS] read_share(Share share) {
  Partial own[SLOTS];
  const uint first = first_batch(share.part), end = first_batch(share.part + 1);
  uint batch = first;
  do {
    source_TYPE x[SLOTS][TOGETHER][SPAN];
    bool inside[TOGETHER];
    EACH(step, TOGETHER) {
      const uint item = item_at(share, batch, step), nearest = min(item, ITEMS - 1);
      const source_TYPE word[] = source(AT(share, nearest));
      EACH(lane, source_LANES) x[lane / SPAN][step][lane % SPAN] = word[lane];
      inside[step] = item < ITEMS;
    }
    EACH(slot, SLOTS) {
      const Partial more = partial_of(x[slot], inside);
      own[slot] = batch == first ? more : combine(own[slot], more);
    }
  } while (++batch < end);
  return own;
}

// The members that share a subgroup combine by shuffles. Without shuffles, each thread counts as a subgroup.
#if defined(SUBGROUP_SIZE) && SUBGROUP_SIZE > ROW_GROUPS
#define SHUFFLED_MEMBERS (SUBGROUP_SIZE / ROW_GROUPS)
#else
#define SHUFFLED_MEMBERS 1
#endif
#define SUBGROUPS (ROW_GROUP_SIZE / SHUFFLED_MEMBERS)
#if SUBGROUPS > 1
#define COLUMNS (SLOTS * ROW_GROUPS)
shared Partial of_subgroups[SUBGROUPS * COLUMNS];
#endif

// Combines what all members of a row group hold, for each of them. Every thread of the workgroup must call it, once.
void across_members(Share share, inout Partial own[SLOTS]) {
#if SHUFFLED_MEMBERS > 1
  [[unroll]] for (uint step = 1; step < SHUFFLED_MEMBERS; step *= 2) {
    EACH(slot, SLOTS) own[slot] = combine(own[slot], subgroupShuffleXor(own[slot], step * ROW_GROUPS));
  }
#endif
#if SUBGROUPS > 1
  const uint place = thread_index() % ROW_GROUPS;
  if (share.member % SHUFFLED_MEMBERS == 0) {
    EACH(slot, SLOTS) of_subgroups[share.member / SHUFFLED_MEMBERS * COLUMNS + slot * ROW_GROUPS + place] = own[slot];
  }
  barrier();
  // In pairs: a mean that took in one subgroup after another would be rounded as many times.
  [[unroll]] for (uint apart = SUBGROUPS / 2 * COLUMNS; apart >= COLUMNS; apart /= 2) {
    for (uint index = thread_index(); index < apart; index += THREADS)
      of_subgroups[index] = combine(of_subgroups[index], of_subgroups[index + apart]);
    barrier();
  }
  EACH(slot, SLOTS) own[slot] = of_subgroups[slot * ROW_GROUPS + place];
#endif
}
