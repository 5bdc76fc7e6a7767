#include "ops/sample/resize.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "ops/gather/gather.hpp"
#include "ops/sample/resample.hpp"

namespace hekla {
namespace {

bool changes(const Stretch& stretch) {
  return stretch.numerator != stretch.denominator || stretch.start != 0 || stretch.end != 1;
}

/// Where an output pixel lies in the input.
double exact_place_of(const Stretch& stretch, std::string_view transformation, std::int64_t position) {
  const auto pixel = static_cast<double>(position);
  const auto input = static_cast<double>(stretch.input);
  const auto output = static_cast<double>(stretch.output);
  const auto unscaled = [&](double length) { return length * stretch.denominator / stretch.numerator; };
  if (transformation == "asymmetric") return unscaled(pixel);
  if (transformation == "tf_half_pixel_for_nn") return unscaled(pixel + 0.5);
  if (transformation == "half_pixel_symmetric") return unscaled(pixel + 0.5 - output / 2) + (input - 1) / 2;
  if (transformation == "tf_crop_and_resize") {
    if (stretch.output == 1) return (stretch.start + stretch.end) * (input - 1) / 2;
    return (stretch.start * (output - 1 - pixel) + stretch.end * pixel) * (input - 1) / (output - 1);
  }
  if (transformation == "align_corners") {
    // The far corner is that of the output before its length is made whole.
    const double length = input * stretch.numerator / stretch.denominator;
    return stretch.output == 1 ? 0 : pixel * (input - 1) / (length - 1);
  }
  return transformation == "pytorch_half_pixel" && stretch.output == 1 ? 0 : unscaled(pixel + 0.5) - 0.5;
}

/// The same by a scale, in floats. A scale of 1/3 is a little more than that as a float, and only rounding each step
/// brings pixel 1 back to 3. PyTorch and ONNX Runtime do so, and models were trained on the pixels that they pick.
float rounded_place_of(const Stretch& stretch, std::string_view transformation, std::int64_t position) {
  const auto pixel = static_cast<float>(position);
  const auto input = static_cast<float>(stretch.input);
  const auto output = static_cast<float>(stretch.output);
  const auto scale = static_cast<float>(stretch.numerator);
  // Through a double, which holds a product exactly, so that no compiler fuses it with a sum.
  const auto product = [](double a, double b) { return static_cast<float>(a * b); };
  if (transformation == "asymmetric") return pixel / scale;
  if (transformation == "tf_half_pixel_for_nn") return (pixel + 0.5F) / scale;
  if (transformation == "half_pixel_symmetric") {
    return static_cast<float>(product(input / 2, 1 - output / (scale * input)) + (pixel + 0.5) / scale - 0.5);
  }
  if (transformation == "tf_crop_and_resize") {
    const auto start = static_cast<float>(stretch.start);
    const auto end = static_cast<float>(stretch.end);
    if (stretch.output == 1) return product((start + end) / 2, input - 1);
    return product(start, input - 1) + pixel * (end - start) * (input - 1) / (output - 1);
  }
  if (transformation == "align_corners") return stretch.output == 1 ? 0 : pixel * (input - 1) / (output - 1);
  return transformation == "pytorch_half_pixel" && stretch.output == 1 ? 0 : (pixel + 0.5F) / scale - 0.5F;
}

double place_of(const Stretch& stretch, const ResizeMethod& method, std::int64_t position) {
  // Past this, floats do not hold a pixel's centre.
  const bool fits = std::max(stretch.input, stretch.output) < (1 << 23);
  const bool rounds = method.interpolation == Interpolation::nearest && stretch.by_scale && fits;
  return rounds ? rounded_place_of(stretch, method.transformation, position)
                : exact_place_of(stretch, method.transformation, position);
}

std::int64_t nearest_inside(double place, std::int64_t size) {
  return static_cast<std::int64_t>(std::clamp(place, 0.0, static_cast<double>(size - 1)));
}

Shape nearest_sources(const Stretch& stretch, const ResizeMethod& method) {
  std::string_view rounding = method.rounding;
  if (rounding.empty()) rounding = stretch.numerator < stretch.denominator ? "ceil" : "floor";
  const bool up = rounding == "ceil" || rounding == "round_prefer_floor";
  const double shift = rounding.starts_with("round") ? 0.5 : 0;
  check_table({stretch.output});
  Shape sources = axes_between(0, stretch.output);
  for (std::int64_t& source : sources) {
    const double place = place_of(stretch, method, source);
    source = nearest_inside(up ? std::ceil(place - shift) : std::floor(place + shift), stretch.input);
  }
  return sources;
}

/// Whether the sources take every one of `size` elements in turn, equally often.
bool only_repeats(const Shape& sources, std::int64_t size) {
  const std::int64_t factor = std::ssize(sources) / size;
  if (factor * size != std::ssize(sources)) return false;
  std::int64_t position = 0;
  return std::ranges::all_of(sources, [&](std::int64_t source) { return source == position++ / factor; });
}

/// Repeats each element in place until `x` has the given shape, in one copy at most.
Value repeat_elements(Builder& b, const Value& x, const Shape& shape) {
  const Shape order = memory_order(x);
  Value spaced = permute(x, order);
  Shape pairs;
  Shape stored;
  for (const std::int64_t axis : order) {
    pairs.insert(pairs.end(), {x.shape[axis], shape[axis] / x.shape[axis]});
    stored.push_back(shape[axis]);
    spaced = unsqueeze(spaced, std::ssize(pairs) - 1);
  }
  return unpermute(b.reshape(broadcast(spaced, pairs), stored), order);
}

double filter_weight(const ResizeMethod& method, double distance) {
  if (method.interpolation == Interpolation::linear) return std::max(1 - distance, 0.0);
  const double a = method.cubic_coefficient;
  if (distance < 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

AxisFilter filter_for(std::int64_t axis, const Stretch& stretch, const ResizeMethod& method) {
  const double widening = method.antialias ? std::max(stretch.denominator / stretch.numerator, 1.0) : 1;
  const double radius = std::ceil(widening * (method.interpolation == Interpolation::linear ? 1 : 2));
  const auto taps = static_cast<std::int64_t>(2 * radius);
  const std::int64_t samples = stretch.output;
  check_table({taps, samples});
  Shape sources(taps * samples);
  std::vector<double> weights(sources.size());
  for (std::int64_t sample = 0; sample < samples; ++sample) {
    const double place = place_of(stretch, method, sample);
    double total = 0;
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      const double source = std::floor(place) - radius + static_cast<double>(tap + 1);
      const std::int64_t entry = tap * samples + sample;
      sources[entry] = nearest_inside(source, stretch.input);
      if (method.exclude_outside && static_cast<double>(sources[entry]) != source) continue;
      weights[entry] = filter_weight(method, std::abs(source - place) / widening);
      total += weights[entry];
    }
    for (std::int64_t tap = 0; tap < taps && total != 0; ++tap) weights[tap * samples + sample] /= total;
  }
  return {axis, taps, std::move(sources), std::move(weights)};
}

/// Overwrites the pixels of `y` that a crop takes from outside the input.
Value extrapolate(Builder& b, const Value& y, std::int64_t axis, const Stretch& stretch, const ResizeMethod& method) {
  Shape outside = axes_between(0, stretch.output);
  for (std::int64_t& entry : outside) {
    const double place = place_of(stretch, method, entry);
    entry = place < 0 || place > static_cast<double>(stretch.input - 1) ? 1 : 0;
  }
  if (std::ranges::count(outside, 1) == 0) return y;
  const Value filler = cast_blend(b, b.filled({}, method.extrapolation, DataType::float32), y.type);
  return b.select(ending_at(b.constant(outside, DataType::boolean), y, axis), filler, y);
}

}  // namespace

Value resize(Builder& b, const Value& x, std::span<const Stretch> stretches, const ResizeMethod& method) {
  Shape shape;
  for (const Stretch& stretch : stretches) shape.push_back(stretch.output);
  if (element_count(shape) == 0) return b.filled(shape, 0, x.type);
  if (x.count() == 0) fail("an empty tensor cannot be resized to {}", to_string(shape));
  // Scales that change no size leave every pixel in its place, in PyTorch and in ONNX Runtime.
  const bool by_scales = std::ranges::any_of(stretches, &Stretch::by_scale);
  const bool crops = method.transformation == "tf_crop_and_resize";
  if (method.interpolation == Interpolation::nearest && by_scales && !crops && shape == x.shape) return x;

  // The axis that shrinks most goes first, which keeps the tensors in between small.
  Shape axes = axes_between(0, x.rank());
  axes.erase(std::ranges::remove_if(axes, [&](std::int64_t axis) { return !changes(stretches[axis]); }).begin(),
             axes.end());
  std::ranges::stable_sort(axes, {},
                           [&](std::int64_t axis) { return stretches[axis].numerator / stretches[axis].denominator; });
  Value y = x;
  std::vector<AxisFilter> filters;
  for (const std::int64_t axis : axes) {
    const Stretch& stretch = stretches[axis];
    if (method.interpolation != Interpolation::nearest && stretch.input > 1) {
      filters.push_back(filter_for(axis, stretch, method));
    } else if (const Shape sources = nearest_sources(stretch, method); !only_repeats(sources, stretch.input)) {
      y = gather(b, y, b.constant(sources, DataType::int32), axis);
    }
  }
  y = resample(b, y, filters);
  y = repeat_elements(b, y.type == x.type ? y : cast_blend(b, y, x.type), shape);
  if (crops) {
    for (const std::int64_t axis : axes) y = extrapolate(b, y, axis, stretches[axis], method);
  }
  return y;
}

}  // namespace hekla
