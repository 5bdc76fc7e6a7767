// Online softmax, or its logarithm. KIND is a `SoftmaxKind`.

const bool logarithm = KIND == 1, masked = KIND == 2;

// The greatest element so far, and the sum of exp(x - greatest).
#define Partial vec2

// The greatest starts finite, so that elements of minus infinity add zero and not NaN.
const Partial nothing = Partial(-3.4028234663852886e38, 0);

Partial combine(Partial a, Partial b) {
  const float greatest = max(a.x, b.x);
  return Partial(greatest, a.y * exp(a.x - greatest) + b.y * exp(b.x - greatest));
}

Partial partial_of(float x[TOGETHER][SPAN], bool inside[TOGETHER]) {
  Partial all = nothing;
  EACH(step, TOGETHER) EACH(lane, SPAN) all.x = max(all.x, x[step][lane]);
  EACH(step, TOGETHER) {
    if (inside[step]) EACH(lane, SPAN) all.y += exp(x[step][lane] - all.x);
  }
  return all;
}

// What `scaled` needs of a whole row.
vec2 factors_of(Partial row) { return vec2(row.x, logarithm ? log(row.y) : masked && row.y == 0 ? 0 : 1 / row.y); }

float scaled(float x, vec2 factors) {
  precise const float shifted = x - factors.x;
  return logarithm ? shifted - factors.y : exp(shifted) * factors.y;
}
