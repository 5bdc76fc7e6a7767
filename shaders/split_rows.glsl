// Reductions of rows that are long or lie across memory, as with channels last. `source` is [outer, position, channel].
// A row group takes one word of channels, or CHUNK of them, at one in PARTS of the positions. Neighbouring threads
// belong to different row groups, and so read neighbouring words. A word has SLOTS stretches of SPAN lanes, each in a
// row of its own.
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

// An item is one word of a position. A thread's items lie this far apart.
#define ITEM_STRIDE (PARTS * ROW_GROUP_SIZE)
uint first_item(Share share) { return share.part * ROW_GROUP_SIZE + share.member; }
#define AT(share, item) share.outer, (item) / CHUNK, (share.word * CHUNK + (item) % CHUNK) * source_LANES

// What this thread's items come to. Reads past the end are moved and not skipped, since a branch would make them wait
// for each other.
Partial[SLOTS] read_share(Share share) {
  Partial own[SLOTS];
  uint first = first_item(share);
  do {
    source_TYPE x[SLOTS][TOGETHER][SPAN];
    bool inside[TOGETHER];
    EACH(step, TOGETHER) {
      const uint item = first + step * ITEM_STRIDE, nearest = min(item, ITEMS - 1);
      const source_TYPE word[] = source(AT(share, nearest));
      EACH(lane, source_LANES) x[lane / SPAN][step][lane % SPAN] = word[lane];
      inside[step] = item < ITEMS;
    }
    EACH(slot, SLOTS) {
      const Partial more = partial_of(x[slot], inside);
      own[slot] = first < ITEM_STRIDE ? more : combine(own[slot], more);
    }
    first += TOGETHER * ITEM_STRIDE;
  } while (first < ITEMS);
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
shared Partial of_subgroups[SUBGROUPS][SLOTS * ROW_GROUPS];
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
    EACH(slot, SLOTS) of_subgroups[share.member / SHUFFLED_MEMBERS][slot * ROW_GROUPS + place] = own[slot];
  }
  barrier();
  for (uint column = thread_index(); column < SLOTS * ROW_GROUPS; column += THREADS) {
    Partial all = of_subgroups[0][column];
    for (uint subgroup = 1; subgroup < SUBGROUPS; ++subgroup) all = combine(all, of_subgroups[subgroup][column]);
    of_subgroups[0][column] = all;
  }
  barrier();
  EACH(slot, SLOTS) own[slot] = of_subgroups[0][slot * ROW_GROUPS + place];
#endif
}
