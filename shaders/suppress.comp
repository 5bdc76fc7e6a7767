// Greedy non-maximum suppression. A workgroup walks one row's boxes in order, and for each that it keeps, its threads
// strike out the later ones that it hides.

shared uint standing[WORDS];

bool stands(uint box) { return (standing[box / 32] >> (box % 32) & 1) != 0; }

vec4 corners(uint row, uint box) {
  const float x[] = boxes(row, box, 0);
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

void main() {
  const uint row = workgroup_index();
  if (row >= WORKGROUPS) return;
  for (uint word = thread_index(); word < WORDS; word += THREADS) {
    uint bits = 0;
    for (uint box = word * 32; box < min(word * 32 + 32, BOXES); ++box)
      bits |= uint(eligible(row, box)[0]) << (box % 32);
    standing[word] = bits;
  }
  barrier();

  uint passed = 0;
  for (uint kept = 0; kept < MOST; ++kept) {
    while (passed < BOXES && !stands(passed)) ++passed;
    if (passed == BOXES) break;
    const vec4 chosen = corners(row, passed++);
    barrier();
    for (uint box = passed + thread_index(); box < BOXES; box += THREADS) {
      if (overlaps(chosen, corners(row, box))) atomicAnd(standing[box / 32], ~(1u << (box % 32)));
    }
    barrier();
  }

  for (uint box = thread_index(); box < BOXES; box += THREADS)
    store_result(row, box, int[1](int(box < passed && stands(box))));
}
