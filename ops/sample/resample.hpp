#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// What each sample along an axis is a weighted sum of. The lists are [tap, sample].
struct AxisFilter {
  std::int64_t axis = 0;
  std::int64_t taps = 1;
  Shape sources{0};
  std::vector<double> weights{1};

  [[nodiscard]] std::int64_t samples() const { return std::ssize(sources) / taps; }
};

/// Applies the filters in turn, in the working type, and keeps the layout. Two axes that are neighbours in memory take
/// one dispatch. A tap of no weight adds nothing, even if it is not finite.
Value resample(Builder& b, const Value& x, std::span<const AxisFilter> filters);

}  // namespace hekla
