// The arithmetic of a reduction of `source` after the expression `prologue`. KIND is a `Reduction`, and a mean has a
// DIVISOR.

#define SUM 0
#define MEAN 1
#define PRODUCT 2
#define MINIMUM 3
#define MAXIMUM 4

#define Partial prologue_TYPE

// What is included after this reads the source through the prologue.
Partial[source_LANES] terms_at(source_COORDINATES) { return prologue(source_ARGUMENTS, source(source_ARGUMENTS)); }
#define source terms_at
#undef source_TYPE
#define source_TYPE Partial

Partial combine(Partial a, Partial b) {
#if KIND == SUM || KIND == MEAN
  return apply_add(a, b);
#elif KIND == PRODUCT
  return apply_mul(a, b);
#else
  return (KIND == MINIMUM ? is_less(a, b) : is_less(b, a)) || is_nan(a) ? a : b;
#endif
}

// What stands for elements past the end, which repeat others. An extreme is not changed by meeting an element twice.
Partial in_place_of(Partial repeated) {
  return KIND == MINIMUM || KIND == MAXIMUM ? repeated : NUMBER(Partial, int(KIND == PRODUCT));
}

Partial finished(Partial all) { return KIND == MEAN ? quotient(all, NUMBER(Partial, DIVISOR)) : all; }
