// Kernels that give each row of a matrix to a team of threads.

// Neighbouring threads read neighbouring memory: along the row or, where rows are interleaved, across them.
#define TEAMS (THREADS / TEAM)
#if INTERLEAVED
#define MEMBER_STRIDE TEAMS
#else
#define MEMBER_STRIDE 1
#endif

#include "team.glsl"

uint member_index() { return thread_index() / MEMBER_STRIDE % TEAM; }
uint team_index() {
  return workgroup_index() * TEAMS + (INTERLEAVED == 1 ? thread_index() % TEAMS : thread_index() / TEAM);
}

// This thread's share of the columns from `first` up to `last`, in steps of whole lanes.
#define EACH_COLUMN(column, first, last) \
  for (uint column = (first) + member_index() * source_LANES; column < (last); column += TEAM * source_LANES)
