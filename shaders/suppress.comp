// Greedy non-maximum suppression, for the THREADS * HELD candidates from FIRST on. A workgroup takes one row, and each
// thread holds HELD boxes in registers. They strike out those that the boxes kept by earlier dispatches hide, and then
// those that each box hides which they keep themselves. A row of `chosen` is a count, and then the boxes kept so far.
// Expects also CANDIDATES, CLASSES, MOST and THRESHOLD.

const uint words = THREADS * HELD / 32;
shared uint standing[words];

vec4 held[HELD];

uint chosen_at(uint row, uint place) {
  const uint at = chosen_index(row, place);
#define FETCH(n) \
  if (n > 0 && at / chosen_PAGE_UNITS == n) return chosen_page##n.units[at % chosen_PAGE_UNITS];
  chosen_EACH_PAGE(FETCH);
  return chosen_page0.units[at];
}

vec4 corners(uint row, uint box) {
  const float x[] = boxes(row / CLASSES, box, 0);
  return vec4(x[0], x[1], x[2], x[3]);
}

float area(vec2 low, vec2 high) {
  precise const vec2 sides = max(high - low, 0);
  precise const float product = sides.x * sides.y;
  return product;
}

bool overlaps(vec4 a, vec4 b) {
  const float common_area = area(max(a.xy, b.xy), min(a.zw, b.zw));
  precise const float whole = area(a.xy, a.zw) + area(b.xy, b.zw) - common_area;
  return common_area > 0 && exact_quotient(common_area, whole) > THRESHOLD;
}

// A bit for each of this thread's boxes that `box` does not hide.
uint clear_of(vec4 box) {
  uint bits = 0;
  EACH(own, HELD) bits |= uint(!overlaps(box, held[own])) << own;
  return bits;
}

void main() {
  const uint row = workgroup_index(), first_own = thread_index() * HELD;
  if (row >= WORKGROUPS) return;
  uint count = FIRST == 0 ? 0 : chosen_at(row, 0), alive = 0, kept = 0;
  if (thread_index() < words) standing[thread_index()] = 0;
  EACH(own, HELD) {
    const int box = candidates(row, min(FIRST + first_own + own, CANDIDATES - 1))[0];
    held[own] = corners(row, max(box, 0));
    alive |= uint(box >= 0 && FIRST + first_own + own < CANDIDATES && count < MOST) << own;
  }
  for (uint place = 1; place <= count && alive != 0; ++place) alive &= clear_of(corners(row, chosen_at(row, place)));
  barrier();
  atomicOr(standing[first_own / 32], alive << first_own % 32);
  barrier();

  for (uint word = 0; word < words && count < MOST;) {
    const uint bits = standing[word];
    if (bits == 0) {
      ++word;
      continue;
    }
    const uint best = word * 32 + findLSB(bits), box = candidates(row, FIRST + best)[0];
    const uint taken = best / HELD == thread_index() ? 1u << best % HELD : 0;
    const uint struck = alive & (taken | ~clear_of(corners(row, box)));
    kept |= taken;
    alive &= ~struck;
    ++count;
    if (taken != 0) chosen_store(row, count, uint[1](box));
    barrier();
    if (struck != 0) atomicAnd(standing[first_own / 32], ~(struck << first_own % 32));
    barrier();
  }

  if (thread_index() == 0) chosen_store(row, 0, uint[1](count));
  EACH(own, HELD) {
    if (FIRST + first_own + own < CANDIDATES) store_result(row, FIRST + first_own + own, int[1](int(kept >> own & 1u)));
  }
}
