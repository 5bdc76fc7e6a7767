#include <algorithm>
#include <cmath>

#include "ops/builtin.hpp"
#include "ops/rules.hpp"
#include "ops/sample/resize.hpp"

namespace hekla {
namespace {

using Stretches = std::vector<Stretch>;

Shape chosen_axes(const Call& call) {
  const Value& x = call.input(0);
  Shape axes = call.integers("axes", axes_between(0, x.rank()));
  for (std::int64_t& axis : axes) axis = x.axis(axis);
  for (const std::int64_t axis : axes) {
    if (std::ranges::count(axes, axis) > 1) fail("{} names an axis twice", to_string(axes));
  }
  return axes;
}

void check_length(const Shape& axes, std::size_t length, std::string_view name) {
  if (length != axes.size()) fail("{} axes need as many {}, not {}", axes.size(), name, length);
}

Stretches unchanged(const Value& x) {
  Stretches stretches;
  for (const std::int64_t size : x.shape) stretches.push_back({.input = size, .output = size});
  return stretches;
}

std::int64_t whole_length(double length) {
  if (length > 0x1p48) fail("an axis cannot have {} elements", length);
  return static_cast<std::int64_t>(length);
}

Stretches by_scales(const Value& x, const Shape& axes, const std::vector<double>& scales) {
  check_length(axes, scales.size(), "scales");
  Stretches stretches = unchanged(x);
  for (std::size_t index = 0; index < axes.size(); ++index) {
    if (!std::isfinite(scales[index]) || scales[index] <= 0) fail("a scale cannot be {}", scales[index]);
    Stretch& stretch = stretches[axes[index]];
    stretch.numerator = scales[index];
    stretch.by_scale = true;
    // Rounded as the scale was, while floats hold fractions: the float nearest to 0.7 is less, and must take 10 to 7.
    const double length = static_cast<double>(stretch.input) * scales[index];
    stretch.output = whole_length(length < 0x1p23 ? static_cast<float>(length) : length);
  }
  return stretches;
}

Stretches by_sizes(const Value& x, const Shape& axes, const Shape& sizes, std::string_view policy) {
  check_length(axes, sizes.size(), "sizes");
  element_count(sizes);  // Refuses sizes that are negative or too large.
  Stretches stretches = unchanged(x);
  Stretches candidates;
  for (std::size_t index = 0; index < axes.size(); ++index) {
    Stretch& stretch = stretches[axes[index]];
    stretch.output = sizes[index];
    stretch.numerator = static_cast<double>(stretch.output);
    stretch.denominator = static_cast<double>(stretch.input);
    if (stretch.input > 0) candidates.push_back(stretch);
  }
  if (policy == "stretch" || candidates.empty()) return stretches;
  const auto extremes = std::ranges::minmax(
      candidates, {}, [](const Stretch& candidate) { return candidate.numerator / candidate.denominator; });
  const Stretch& leader = policy == "not_larger" ? extremes.min : extremes.max;
  for (const std::int64_t axis : axes) {
    Stretch& stretch = stretches[axis];
    stretch.numerator = leader.numerator;
    stretch.denominator = leader.denominator;
    stretch.output = whole_length(static_cast<double>(stretch.input) * leader.numerator / leader.denominator + 0.5);
  }
  return stretches;
}

void crop(Stretches& stretches, const Shape& axes, const std::vector<double>& region) {
  if (region.size() != 2 * axes.size()) fail("{} axes need twice as many bounds, not {}", axes.size(), region.size());
  if (!std::ranges::all_of(region, [](double bound) { return std::abs(bound) < 0x1p128; })) {
    fail("the bounds of the region must be finite");
  }
  for (std::size_t index = 0; index < axes.size(); ++index) {
    stretches[axes[index]].start = region[index];
    stretches[axes[index]].end = region[axes.size() + index];
  }
}

Interpolation interpolation_of(const Call& call) {
  const std::string_view mode = call.choice("mode", {"nearest", "linear", "bilinear", "cubic"});
  if (mode == "nearest") return Interpolation::nearest;
  return mode == "cubic" ? Interpolation::cubic : Interpolation::linear;
}

Value upsample(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const auto listed = call.find<std::vector<float>>("scales");
  const std::vector<double> scales =
      listed ? std::vector<double>(listed->begin(), listed->end()) : b.reals(call.input(1));
  return resize(b, x, by_scales(x, axes_between(0, x.rank()), scales), {.interpolation = interpolation_of(call)});
}

/// Opsets 11 and 12 leave an input out by giving it no elements.
std::optional<Value> given_input(const Call& call, std::size_t index) {
  const std::optional<Value> input = call.optional_input(index);
  return input && input->count() > 0 ? input : std::nullopt;
}

std::string_view transformation_of(const Call& call) {
  return call.choice("coordinate_transformation_mode",
                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                      "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

std::string_view rounding_of(const Call& call) {
  return call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
}

std::string_view aspect_policy(const Call& call) {
  return call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
}

Value resize_rule(Builder& b, const Call& call) {
  if (call.version() < 11) return upsample(b, call);
  const Value& x = call.input(0);
  const Shape axes = chosen_axes(call);
  if (axes.empty()) return x;
  const ResizeMethod method{.interpolation = interpolation_of(call),
                            .transformation = transformation_of(call),
                            .rounding = rounding_of(call),
                            .cubic_coefficient = call.real("cubic_coeff_a", -0.75),
                            .extrapolation = call.real("extrapolation_value", 0),
                            .antialias = call.flag("antialias"),
                            .exclude_outside = call.flag("exclude_outside")};
  const std::optional<Value> region = given_input(call, 1);
  const std::optional<Value> scales = given_input(call, 2);
  const std::optional<Value> sizes = given_input(call, 3);
  const std::string_view policy = aspect_policy(call);
  if (scales && sizes) fail("scales and sizes cannot both be given");
  Stretches stretches;
  if (scales) {
    stretches = by_scales(x, axes, b.reals(*scales));
  } else if (sizes) {
    stretches = by_sizes(x, axes, b.integers(*sizes), policy);
  } else {
    fail("either scales or sizes must be given");
  }
  if (region && method.transformation == "tf_crop_and_resize") crop(stretches, axes, b.reals(*region));
  return resize(b, x, stretches, method);
}

Value center_crop_pad(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Shape axes = chosen_axes(call);
  const Shape sizes = b.integers(call.input(1));
  check_length(axes, sizes.size(), "sizes");
  element_count(sizes);  // Refuses sizes that are negative or too large.
  Shape before(x.shape.size());
  Shape after(x.shape.size());
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const std::int64_t growth = sizes[index] - x.shape[axes[index]];
    before[axes[index]] = growth / 2;
    after[axes[index]] = growth - growth / 2;
  }
  return b.pad(x, before, after, b.filled({}, 0, x.type));
}

}  // namespace

void add_resize_rules(Rules& rules) {
  rules.add("CenterCropPad", center_crop_pad, 18);
  rules.add("Resize", resize_rule, 10).checks(interpolation_of, transformation_of, rounding_of, aspect_policy);
  rules.add("Upsample", upsample, 7).checks(interpolation_of);
}

}  // namespace hekla
