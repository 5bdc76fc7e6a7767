// A window that slides over images of up to three dimensions. Unused dimensions come first, with constants that let
// the compiler drop them. Expects what `Window::define` gives: DIMENSIONS, TRANSPOSED, and as ivec3 WINDOW, STRIDE,
// DILATION, PADDING, INPUT_SIZE and OUTPUT_SIZE.

const int taps = WINDOW.x * WINDOW.y * WINDOW.z;

// Where a window stands: its image, and the place of its first tap.
struct Anchor {
  uint image;
  ivec3 origin;
};

// Splits a row-major position within `size` into coordinates, and leaves in `position` how often it went around.
ivec3 unflatten(inout uint position, ivec3 size) {
  ivec3 place;
  [[unroll]] for (int axis = 2; axis >= 0; --axis) {
    place[axis] = int(position % uint(size[axis]));
    position /= uint(size[axis]);
  }
  return place;
}

Anchor anchor_at(uint pixel) {
  ivec3 place;
  [[unroll]] for (int axis = 2; axis >= 0; --axis) {
    const uint rest = axis < 3 - DIMENSIONS ? pixel : divided(pixel, OUTPUT_SIZE[axis]);
    place[axis] = int(pixel - rest * OUTPUT_SIZE[axis]);
    pixel = rest;
  }
  return Anchor(pixel, TRANSPOSED == 1 ? place + PADDING : place * STRIDE - PADDING);
}

bool within(ivec3 place, ivec3 size) { return all(lessThan(uvec3(place), uvec3(size))); }

// Finds the input pixel under a tap, and says whether there is one.
bool locate(Anchor anchor, uint tap, out ivec3 place) {
  const ivec3 reach = unflatten(tap, WINDOW) * DILATION;
#if TRANSPOSED
  const ivec3 spread = anchor.origin - reach;
  place = ivec3(uvec3(spread) / uvec3(STRIDE));
  return all(greaterThanEqual(spread, ivec3(0))) && place * STRIDE == spread && within(place, INPUT_SIZE);
#else
  place = anchor.origin + reach;
  return within(place, INPUT_SIZE);
#endif
}
