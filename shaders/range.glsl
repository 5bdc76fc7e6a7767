// Finds the least and the greatest of many floats and zero, in two words that start as zeros. Their bits are compared:
// as unsigned, the least float is the greatest, and as signed, the greatest is. A NaN wins on the side of its sign.

layout(binding = RANGE_BINDING) restrict buffer FoundRange {
  uint low;
  int high;
}
found_range;

uint own_range_low = 0;
int own_range_high = 0;

void widen_range(float x) {
  own_range_low = max(own_range_low, floatBitsToUint(x));
  own_range_high = max(own_range_high, floatBitsToInt(x));
}

// Any of a workgroup's threads may have left before.
void publish_range() {
#ifdef SUBGROUP_ARITHMETIC
  own_range_low = subgroupMax(own_range_low);
  own_range_high = subgroupMax(own_range_high);
  if (!subgroupElect()) return;
#endif
  if (int(own_range_low) < 0) atomicMax(found_range.low, own_range_low);
  if (own_range_high > 0) atomicMax(found_range.high, own_range_high);
}
