// How the accumulators of matmul_registers.comp become its result: the subgroups along K add up their sums, and the
// epilogue runs on what each lane has. Expects:
//   SUM_ROWS, SUM_COLUMNS  what a lane has of an accumulator, at SUM_ELEMENT(row * SUM_COLUMNS + column)
//   SUM_LANE_ROW(lane), SUM_ROW(row), SUM_LANE_COLUMN(lane)  where that lies in the result
//   SUM_RUN                how many neighbouring results a lane has
//   PASSES                 in how many passes the subgroups along K add up their accumulators
//   EARLY                  whether the epilogue's reads start before the operands'
//   AHEAD                  or else, by how many parts they run ahead of its stores
//   ROLLED                 whether the epilogue is a loop over the rows of fragments

float sum_at(uint result) {
  const uint row = result / (runs * SUM_RUN), column = result % (runs * SUM_RUN);
  const uint element = SUM_ELEMENT(row % SUM_ROWS * SUM_COLUMNS + column % SUM_COLUMNS);
  return sums[row / SUM_ROWS * right_FRAGMENTS + column / SUM_COLUMNS][element];
}

// The row and the column at which one of this lane's parts lies.
uvec2 place_of(uint part) {
  const uint row = part * target_LANES / (runs * SUM_RUN), column = part * target_LANES % (runs * SUM_RUN);
  return uvec2(own_m + row / SUM_ROWS * FRAGMENT_M + SUM_LANE_ROW(gl_SubgroupInvocationID) + SUM_ROW(row % SUM_ROWS),
               own_n + column / SUM_RUN * run_fragments * FRAGMENT_N + SUM_LANE_COLUMN(gl_SubgroupInvocationID) +
                   column % SUM_RUN);
}

// The subgroups along K take turns with the parts of a pass.
const uint pass_parts = parts / PASSES, own_parts = (pass_parts + SUBGROUPS_K - 1) / SUBGROUPS_K;
// An index of the accumulators must be plainly constant, or a compiler puts them all in memory: even `min` is too much.
uint part_in_pass(uint own) { return SUBGROUPS_K == 1 ? own : min(own * SUBGROUPS_K + along_k, pass_parts - 1); }

epilogue_Operands operands[PASSES * own_parts];

// Reads past the edge repeat the last elements, since a branch between two would make one wait for the other.
void fetch_operands(uint pass, uint own) {
  const uvec2 place = min(place_of(pass * pass_parts + part_in_pass(own)), uvec2(M - 1, N - target_LANES));
  operands[pass * own_parts + own] = epilogue_fetch(RESULT_AT(place.x, place.y));
}

void store_part(uint pass, uint own) {
  const uint part = part_in_pass(own);
  float totals[target_LANES];
#if SUBGROUPS_K == 1
  EACH(lane, target_LANES) totals[lane] = sum_at(own * target_LANES + lane);
#else
  const uint owner = thread_index() % (THREADS / SUBGROUPS_K);
  EACH(word, (target_LANES + 3) / 4) {
    const uint first = (part * target_LANES / 4 + word) * THREADS + owner;
    vec4 four = unpack_sums(stage[first]);
    EACH(other, SUBGROUPS_K - 1) four += unpack_sums(stage[first + (other + 1) * (THREADS / SUBGROUPS_K)]);
    EACH(lane, min(target_LANES, 4)) totals[word * 4 + lane] = four[part * target_LANES % 4 + lane];
  }
#endif
  const target_TYPE values[] = epilogue_finish(operands[pass * own_parts + own], totals);
  const uvec2 place = place_of(pass * pass_parts + part);
  if (own * SUBGROUPS_K + along_k < pass_parts && place.x < M && place.y < N)
    target_store(RESULT_AT(place.x, place.y), values);
}

void store_pass(uint pass) {
#if SUBGROUPS_K > 1
  if (pass > 0 || stage_words > 0) barrier();
  EACH(word, results / 4 / PASSES) {
    vec4 four;
    EACH(lane, 4) four[lane] = sum_at(pass * (results / PASSES) + word * 4 + lane);
    stage[word * THREADS + thread_index()] = floatBitsToUint(four);
  }
  barrier();
#endif
  // Reads run some parts ahead of the stores.
  const uint ahead = own_parts < AHEAD ? own_parts : AHEAD;
  if (EARLY == 0) EACH(own, ahead) fetch_operands(pass, own);
  EACH(own, own_parts) {
    if (EARLY == 0 && own + ahead < own_parts) fetch_operands(pass, own + ahead);
    store_part(pass, own);
  }
}

// The accumulators can have only constant indices, so a switch brings each row of them to the same registers.
void store_rolled() {
  const uint row_parts = parts / left_FRAGMENTS, row_results = results / left_FRAGMENTS;
  [[dont_unroll]] for (uint i = 0; i < left_FRAGMENTS; ++i) {
    epilogue_Operands fetched[row_parts];
    EACH(part, row_parts) {
      const uvec2 place = min(place_of(part) + uvec2(i * FRAGMENT_M, 0), uvec2(M - 1, N - target_LANES));
      fetched[part] = epilogue_fetch(RESULT_AT(place.x, place.y));
    }
    float own[row_results];
#define TAKE(row)                                                                              \
  EACH(result, row_results) own[result] = sum_at(row % left_FRAGMENTS * row_results + result); \
  break
    [[dont_flatten]] switch (i) {
      default: TAKE(0);
      case 1: TAKE(1);
#if left_FRAGMENTS > 2
      case 2: TAKE(2);
      case 3: TAKE(3);
#endif
#if left_FRAGMENTS > 4
      case 4: TAKE(4);
      case 5: TAKE(5);
      case 6: TAKE(6);
      case 7: TAKE(7);
#endif
    }
    EACH(part, row_parts) {
      float totals[target_LANES];
      EACH(lane, target_LANES) totals[lane] = own[part * target_LANES + lane];
      const target_TYPE values[] = epilogue_finish(fetched[part], totals);
      const uvec2 place = place_of(part) + uvec2(i * FRAGMENT_M, 0);
      if (place.x < M && place.y < N) target_store(RESULT_AT(place.x, place.y), values);
    }
  }
}
