// A norm's statistics, merged by the formula of Chan, Golub and LeVeque: the mean of squares less the squared mean
// would cancel badly. Expects CENTRED and EPSILON.

// A count, the mean, and the sum of squared distances from it. Unless CENTRED, the mean stays zero.
#define Partial vec3

const Partial nothing = Partial(0);

Partial combine(Partial a, Partial b) {
  if (CENTRED == 0) return a + b;
  const float count = a.x + b.x, share = b.x / max(count, 1), distance = b.y - a.y;
  return Partial(count, a.x == 0 ? b.y : a.y + distance * share, a.z + b.z + distance * (distance * (a.x * share)));
}

Partial partial_of(float x[TOGETHER][SPAN], bool inside[TOGETHER]) {
  // Distances from one element are summed, so that equal elements have exactly their own mean.
  float count = 0, sum = 0, squares = 0;
  EACH(step, TOGETHER) {
    if (inside[step]) count += SPAN;
    if (inside[step]) EACH(lane, SPAN) sum += x[step][lane] - x[0][0];
  }
  const float mean = CENTRED == 1 ? x[0][0] + sum / max(count, 1) : 0;
  EACH(step, TOGETHER) {
    if (inside[step]) EACH(lane, SPAN) squares += (x[step][lane] - mean) * (x[step][lane] - mean);
  }
  return Partial(count, mean, squares);
}

// What `scaled` needs of a whole row.
vec2 factors_of(Partial row) { return vec2(row.y, inversesqrt(row.z / row.x + EPSILON)); }

float scaled(float x, vec2 factors) { return (x - factors.x) * factors.y; }
