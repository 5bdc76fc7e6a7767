// Loads the left rows of gemv_spans.comp: from memory to registers, to shared memory in the order that spans have, and
// into fragments.
//
// Before their norm they may be too large for halves, and its factor is known only at the end. So with SCALED, which a
// slice of one subgroup can have, each step of a row is divided by a power of two that brings its greatest element
// under 2^15.

const uint slice_threads = SHARERS * SUBGROUP_SIZE, step_words = TILE_M * step_spans * 8;
const uint fetches = (step_words + slice_threads - 1) / slice_threads;

#if left_HALVES && !SCALED
uvec4 fetched[fetches];
#else
float fetched[fetches][WORD_LANES], fetched_gains[fetches][WORD_LANES];
#endif
float squares[TILE_M];
// The biased exponent of each row's greatest element in this step.
uint exponents[TILE_M];

void start_left() { EACH(row, TILE_M) squares[row] = 0; }

// The row, the span of the step, and the word of that.
uvec3 fetched_place(uint fetch) {
  const uint row_words = step_spans * 8, member = thread_index() % slice_threads;
  const uint item = (fetch * slice_threads + member) % step_words;
  return uvec3(row_words % slice_threads == 0 ? fetch * slice_threads / row_words : item / row_words,
               item / 8 % step_spans, item % 8);
}
bool is_first_to_fetch(uint fetch) { return fetch * slice_threads + thread_index() % slice_threads < step_words; }
bool is_within_k(uint start, uint fetch) { return GUARDED == 0 || start + fetched_place(fetch).y < SPANS; }

void fetch_left(uint start) {
  EACH(fetch, fetches) {
    const uvec3 place = fetched_place(fetch);
    const uint k = right_PLACE(GUARDED == 1 ? min(start + place.y, SPANS - 1) : start + place.y, place.z);
#if left_HALVES && !SCALED
    fetched[fetch] = left_unit(left_index(batch, min(first_m + place.x, M - 1), k));
#else
    fetched[fetch] = left_run(place.x, k, is_within_k(start, fetch) && is_first_to_fetch(fetch));
#endif
#ifdef gains_LANES
    fetched_gains[fetch] = gains(k);
#endif
  }
}

uint exponent_of(uint row) {
  uint exponent = exponents[0];
  EACH(other, TILE_M) exponent = other == row ? exponents[other] : exponent;
  return exponent;
}

// What one of this lane's sums of the step is to be multiplied by.
float step_scale(uint result) {
  return uintBitsToFloat(exponent_of(SUM_LANE_ROW(gl_SubgroupInvocationID) + SUM_ROW(result / SUM_COLUMNS)) - 14 << 23);
}

#if SCALED
void scale_left(uint start) {
  float greatest[TILE_M];
  EACH(row, TILE_M) greatest[row] = 1e-30;
  EACH(fetch, fetches) {
    float square = 0, most = 0;
    EACH(lane, WORD_LANES) {
      square += fetched[fetch][lane] * fetched[fetch][lane];
#ifdef gains_LANES
      fetched[fetch][lane] *= fetched_gains[fetch][lane];
#endif
      most = max(most, abs(fetched[fetch][lane]));
    }
    EACH(row, TILE_M) {
      const bool counts = row == fetched_place(fetch).x && is_within_k(start, fetch) && is_first_to_fetch(fetch);
      squares[row] += counts ? square : 0;
      greatest[row] = max(greatest[row], counts ? most : 0);
    }
  }
  EACH(row, TILE_M) exponents[row] = subgroupMax(floatBitsToUint(greatest[row])) >> 23 & 255;
  EACH(fetch, fetches) {
    const float factor = uintBitsToFloat(2 * 127 + 14 - exponent_of(fetched_place(fetch).x) << 23);
    EACH(lane, WORD_LANES) fetched[fetch][lane] *= factor;
  }
}
#endif

void stage_left(uint start) {
#if SCALED
  scale_left(start);
#endif
  EACH(fetch, fetches) {
    uvec4 word;
    EACH(pair, 4) {
      const uint low = pair / right_PAIRS_APART * 2 * right_PAIRS_APART + pair % right_PAIRS_APART;
      const uint high = low + right_PAIRS_APART;
#if left_HALVES && !SCALED
      const f16vec2 lows = unpackFloat2x16(fetched[fetch][low / 2]), highs = unpackFloat2x16(fetched[fetch][high / 2]);
      word[pair] = packFloat2x16(f16vec2(lows[low % 2], highs[high % 2]));
#else
      word[pair] = pack_halves(vec2(fetched[fetch][low], fetched[fetch][high]));
#endif
    }
    const uvec3 place = fetched_place(fetch);
    if (!is_within_k(start, fetch)) word = uvec4(0);
    if (is_first_to_fetch(fetch))
      stage[OWN_SLICE * slice_words + place.x * row_pitch + place.y * span_pitch + place.z] = word;
  }
}

// A fragment's rows past the tile's repeat those.
Left left_fragment(uint word, uint turn) {
  uvec4 words[left_ROWS * left_ROW_WORDS];
  EACH(piece, left_ROWS * left_ROW_WORDS) {
    const uint row = (left_LANE_ROW(gl_SubgroupInvocationID) + left_ROW(piece / left_ROW_WORDS) % TILE_M) % TILE_M;
    const uint span = (left_LANE_K(gl_SubgroupInvocationID) + left_WORD_K(piece % left_ROW_WORDS)) / WORD_LANES;
    words[piece] = stage[OWN_SLICE * slice_words + row * row_pitch + span * span_pitch + word];
  }
  Left fragment;
  EACH(element, left_ELEMENTS) {
    const uint source = left_SOURCE(element) + turn * (WORD_LANES / turns);
    fragment[element] = unpackFloat2x16(words[source / 8][source / 2 % 4])[source % 2];
  }
  return fragment;
}

#ifdef EPSILON
shared float slice_squares[TILE_M][slices];

void share_squares() {
  EACH(row, TILE_M) {
    const float total = across_subgroup(squares[row]);
    if (gl_SubgroupInvocationID == 0) slice_squares[row][OWN_SLICE] = total;
  }
}

float norm_factor(uint row) {
  float total = 0;
  EACH(slice, slices) total += slice_squares[row][slice];
  return inversesqrt(total / K + EPSILON);
}
#else
void share_squares() {}
float norm_factor(uint row) { return 1; }
#endif
