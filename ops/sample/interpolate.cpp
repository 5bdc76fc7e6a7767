#include "ops/sample/interpolate.hpp"

#include "ops/gather/gather.hpp"

namespace hekla {
namespace {

/// Both are [image, tap, point].
struct Taps {
  Value sources;
  Value weights;
};

/// Keys' cubic convolution with a coefficient of -0.75, for distances up to 2.
Value cubic_weight(Builder& b, const Value& distance) {
  const Value inner = b.add(b.mul(b.sub(b.mul(distance, 1.25), 2.25), b.mul(distance, distance)), 1.0);
  const Value rest = b.sub(distance, 2.0);
  return b.select(b.less(distance, 1.0), inner, b.mul(b.mul(b.sub(1.0, distance), 0.75), b.mul(rest, rest)));
}

Value mirrored(Builder& b, const Value& pixel, double size, PaddingMode padding_mode) {
  const double repeated = padding_mode == PaddingMode::mirror_at_edge ? 1 : 0;
  const double period = std::max(2 * (size - 1 + repeated), 1.0);
  const Value phase = b.sub(pixel, b.mul(b.floor(b.div(pixel, period)), period));
  return b.min(phase, b.sub(period - repeated, phase));
}

Taps taps_along(Builder& b, const Value& coordinate, double size, Interpolation interpolation,
                PaddingMode padding_mode) {
  const bool mirrors = padding_mode == PaddingMode::mirror_at_edge || padding_mode == PaddingMode::mirror_at_centre;
  // Nothing changes farther out, and an infinite place would have no weights.
  const Value place = unsqueeze(mirrors ? coordinate : b.clamp(coordinate, -3.0, size + 2), 1);
  Value pixel = b.round(place);
  Value weights = b.filled(place.shape, 1, place.type);
  if (interpolation != Interpolation::nearest) {
    const bool linear = interpolation == Interpolation::linear;
    pixel = b.add(b.floor(place), linear ? real_table(b, {2, 1}, {0, 1}, place.type)
                                         : real_table(b, {4, 1}, {-1, 0, 1, 2}, place.type));
    const Value distance = b.abs(b.sub(pixel, place));
    weights = linear ? b.sub(1.0, distance) : cubic_weight(b, distance);
  }
  if (mirrors) pixel = mirrored(b, pixel, size, padding_mode);
  if (padding_mode == PaddingMode::zeros) {
    weights = b.select(b.both(b.less_equal(0.0, pixel), b.less(pixel, size)), weights, 0.0);
  }
  // Clamped as an integer, which even the cast of a NaN is.
  return {.sources = b.clamp(b.cast(pixel, DataType::int32), 0.0, size - 1), .weights = weights};
}

/// Every pair of a tap of the outer dimensions and one of the next, which has `size` pixels.
Taps combine(Builder& b, const Taps& outer, const Taps& inner, double size) {
  Shape shape = outer.sources.shape;
  shape[1] *= inner.sources.size(1);
  const Value sources = b.add(b.mul(unsqueeze(outer.sources, 2), size), unsqueeze(inner.sources, 1));
  const Value weights = b.mul(unsqueeze(outer.weights, 2), unsqueeze(inner.weights, 1));
  return {.sources = b.reshape(sources, shape), .weights = b.reshape(weights, shape)};
}

Taps taps_of(Builder& b, const Value& x, const Values& coordinates, Interpolation interpolation,
             PaddingMode padding_mode) {
  Taps taps;
  for (std::int64_t axis = 2; axis < x.rank(); ++axis) {
    const auto size = static_cast<double>(x.size(axis));
    const Taps next = taps_along(b, coordinates[axis - 2], size, interpolation, padding_mode);
    taps = axis == 2 ? next : combine(b, taps, next, size);
  }
  return taps;
}

}  // namespace

Value interpolate(Builder& b, const Value& x, const Values& coordinates, Interpolation interpolation,
                  PaddingMode padding_mode) {
  const std::int64_t images = x.size(0);
  const std::int64_t channels = x.size(1);
  const std::int64_t points = coordinates[0].size(1);
  if (x.count() == 0 || points == 0) return b.filled({images, points, channels}, 0, x.type);
  const Taps taps = taps_of(b, x, coordinates, interpolation, padding_mode);
  const std::int64_t count = taps.sources.size(1);
  const Value table = b.reshape(move_axis(x, 1, -1), {images, x.count(2, x.rank()), channels});
  const Value sources = b.reshape(taps.sources, {images, count * points, 1});
  const Value gathered = b.reshape(gather_elements(b, table, broadcast(sources, {images, count * points, channels}), 1),
                                   {images, count, points, channels});
  const Value weights = unsqueeze(taps.weights, -1);
  if (count == 1)
    return pick(padding_mode == PaddingMode::zeros ? b.select(b.equal(weights, 0.0), 0.0, gathered) : gathered, 1, 0);
  if (is_float(x.type)) return b.cast_as_asked(blend(b, gathered, weights, 1), x.type);
  return cast_blend(b, blend(b, gathered, weights, 1), x.type);
}

}  // namespace hekla
