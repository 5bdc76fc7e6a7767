// Kernels that give each row of a matrix to a team of threads. The includer defines `Partial`, what a thread knows
// of its row, and `Partial combine(Partial, Partial)`.

const uint teams = THREADS / TEAM;

// Neighbouring threads read neighbouring memory: along the row or, where rows are interleaved, across them.
const uint member_stride = INTERLEAVED == 1 ? teams : 1;
uint member_index() { return thread_index() / member_stride % TEAM; }
uint team_index() {
  return workgroup_index() * teams + (INTERLEAVED == 1 ? thread_index() % teams : thread_index() / TEAM);
}

// This thread's share of the columns from `first` up to `last`, in steps of whole lanes.
#define EACH_COLUMN(column, first, last) \
  for (uint column = (first) + member_index() * source_LANES; column < (last); column += TEAM * source_LANES)

shared Partial partials[THREADS];

// Combines what all members of a team hold, for each of them. Every thread of the workgroup must call it.
Partial across_team(Partial own) {
  [[unroll]] for (uint step = member_stride; step < TEAM * member_stride; step *= 2) {
#ifdef SUBGROUP_SIZE
    if (step < SUBGROUP_SIZE) {
      own = combine(own, SHUFFLE(own, step));
      continue;
    }
#endif
    partials[thread_index()] = own;
    barrier();
    own = combine(own, partials[thread_index() ^ step]);
    barrier();
  }
  return own;
}
