// Makes the kernel that follows find the range of all that it stores in its target.

#include "range.glsl"

void store_in_range(target_COORDINATES, float values[target_LANES]) {
  target_store(target_ARGUMENTS, values);
  EACH(lane, target_LANES) widen_range(values[lane]);
}
#define target_store store_in_range

void make_results();

void main() {
  make_results();
  publish_range();
}
#define main make_results
