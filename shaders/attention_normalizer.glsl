// The denominator of attention's softmax. Expects the flag SINKS, with which `sinks` has a score for each head that
// weighs on no value, and EMPTY_ROWS, an `EmptyRows`.

const float lowest_score = -3.4028234663852886e38;

// What a row's sums are multiplied by, from its greatest score and the sum of its weights.
float normalizer(uint head, float greatest, float total) {
  if (total == 0) return EMPTY_ROWS == 0 ? NOT_A_NUMBER : 0;
#if SINKS
  total += exp(sinks(head)[0] - greatest);
#endif
  return EMPTY_ROWS == 2 && isnan(total) ? 0 : 1 / total;
}

// Zero even where the sum is NaN.
float normalized(float sum, float factor) { return factor == 0 ? 0 : sum * factor; }
