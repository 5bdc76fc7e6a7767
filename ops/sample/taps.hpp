#pragma once

#include "ops/builder.hpp"

namespace hekla {

// A sample is a weighted sum of a few elements, its taps. They are gathered along an axis of their own and reduced.

enum class Interpolation : std::uint8_t { nearest, linear, cubic };

/// Throws unless the host can reasonably make a table of this shape.
void check_table(const Shape& shape);

/// A table of floats that keeps its precision.
Value real_table(Builder& b, const Shape& shape, const std::vector<double>& values, DataType type);

/// Replaces an axis with two, [tap, sample], and keeps the layout. `sources` has them in row-major order.
Value gather_taps(Builder& b, const Value& x, std::int64_t axis, const Shape& sources, std::int64_t taps);

/// The weighted sum along an axis, which goes, in the working type. A tap of no weight adds nothing, even if it is not
/// finite.
Value blend(Builder& b, const Value& taps, const Value& weights, std::int64_t axis);

/// Casts blended floats back to the type of their source. Integers are rounded, and saturate.
Value cast_blend(Builder& b, const Value& x, DataType type);

}  // namespace hekla
