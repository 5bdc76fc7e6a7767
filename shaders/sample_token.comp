// Draws a token from each row of logits, a workgroup for each, with no sort. Top-k and top-p are radix selects of a
// greatest distance from the best logit, and the draw is the Gumbel-max trick. Histograms hold integers, so the order
// of atomics does not matter, and a seed repeats its tokens.
//
// Expects `logits`, `settings` (see generation/sampling.cpp), perhaps the bits `seen`, a result, and VOCABULARY.

// The greatest score, its token, and a sum.
#define Partial vec3
Partial combine(Partial a, Partial b) {
  return Partial(a.x > b.x || (a.x == b.x && a.y < b.y) ? a.xy : b.xy, a.z + b.z);
}
#define ROW_GROUP_SIZE THREADS
#define MEMBER_STRIDE 1
#include "row_group.glsl"

const uint bins = 256;
shared uint histogram[bins];

float penalty, best_logit, inverse_temperature;

uint setting(uint index) { return settings(workgroup_index(), index)[0]; }

float[logits_LANES] penalized(uint first) {
  float run[] = logits(workgroup_index(), first);
#ifdef seen_LANES
  const uint bits = seen(workgroup_index(), first / 32)[0] >> first % 32;
  EACH(lane, logits_LANES) {
    if ((bits >> lane & 1) != 0) run[lane] = run[lane] > 0 ? run[lane] / penalty : run[lane] * penalty;
  }
#endif
  return run;
}

// Reads are started this many at a time, since one workgroup has little else to hide them.
const uint together = 4;
#define EACH_LOGIT(DO)                                                                                  \
  for (uint first = thread_index() * logits_LANES; first < VOCABULARY; first += together * stride) {    \
    float runs[together][logits_LANES];                                                                 \
    EACH(step, together) runs[step] = penalized(min(first + step * stride, VOCABULARY - logits_LANES)); \
    EACH(step, together) EACH(lane, logits_LANES) {                                                     \
      const uint token = first + step * stride + lane;                                                  \
      const float logit = runs[step][lane];                                                             \
      if (token < VOCABULARY) DO;                                                                       \
    }                                                                                                   \
  }
const uint stride = THREADS * logits_LANES;

// Minus the logarithm of a token's probability, relative to the likeliest.
float distance_of(float logit) { return (best_logit - logit) * inverse_temperature; }
// The same in fixed point. What is 64 away is never drawn.
uint key_of(float logit) { return uint(min(distance_of(logit), 63.99) * 67108864.0); }

// The least key up to which the tokens weigh `count`, or else the part `share` of all up to `limit`. A token weighs one
// in the first case, and in the second its probability times `unit`.
uint select_key(uint limit, uint count, float share, float unit) {
  uint prefix = 0;
  for (int shift = 24; shift >= 0; shift -= 8) {
    for (uint bin = thread_index(); bin < bins; bin += THREADS) histogram[bin] = 0;
    barrier();
    EACH_LOGIT({
      const uint key = key_of(logit);
      if (key <= limit && (key ^ prefix) >> shift < bins) {
        const uint weight = unit == 0 ? 1 : uint(exp(-distance_of(logit)) * unit + 0.5);
        if (weight > 0) atomicAdd(histogram[key >> shift & bins - 1], weight);
      }
    });
    barrier();
    if (count == 0) {
      for (uint bin = 0; bin < bins; ++bin) count += histogram[bin];
      count = clamp(uint(ceil(share * count)), 1, count);
    }
    uint bin = 0;
    for (; bin + 1 < bins && histogram[bin] < count; ++bin) count -= histogram[bin];
    prefix |= bin << shift;
    barrier();
  }
  return prefix;
}

uint mixed(uint x) {
  x = (x ^ x >> 16) * 0x7FEB352Du;
  x = (x ^ x >> 15) * 0x846CA68Bu;
  return x ^ x >> 16;
}

// Unlikely tokens win by small draws of an exponential variable, so those must be precise.
float gumbel(uint token, uvec2 key) {
  const float u = (float(mixed(mixed(token ^ key.x) + key.y)) + 0.5) / 4294967296.0;
  return -log(u < 0.015625 ? u * (1 + u * (0.5 + u / 3)) : -log(max(1 - u, 1e-9)));
}

uint draw() {
  uint limit = ~0u;
  const uint top_k = setting(1);
  const float top_p = uintBitsToFloat(setting(2)), farthest = uintBitsToFloat(setting(3));
  if (top_k > 0 && top_k < VOCABULARY) limit = select_key(limit, top_k, 0, 0);
  if (top_p < 1) {
    float total = 0;
    EACH_LOGIT(if (key_of(logit) <= limit) total += exp(-distance_of(logit)));
    limit = select_key(limit, 0, top_p, 2147483648.0 / across_row_group(Partial(0, 0, total)).z);
  }
  const uvec2 key = uvec2(setting(5), setting(6));
  Partial winner = Partial(-INFINITY, 0, 0);
  EACH_LOGIT({
    if (key_of(logit) <= limit && distance_of(logit) <= min(farthest, 32)) {
      winner = combine(winner, Partial(gumbel(token, key) - distance_of(logit), token, 0));
    }
  });
  return uint(across_row_group(winner).y);
}

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  inverse_temperature = uintBitsToFloat(setting(0));
  penalty = uintBitsToFloat(setting(4));
  // The sum counts NaNs. A thread meets its tokens in order, so of equal ones it keeps the first.
  Partial best = Partial(-INFINITY, 0, 0);
  EACH_LOGIT({
    if (logit > best.x) best.xy = vec2(logit, token);
    if (isnan(logit)) best.z = 1;
  });
  best = across_row_group(best);
  best_logit = best.x;
  int chosen = best.z > 0 || isinf(best.x) ? -1 : int(best.y);
  if (chosen >= 0 && inverse_temperature > 0) chosen = int(draw());
  if (thread_index() == 0) store_result(workgroup_index(), int[1](chosen));
}
