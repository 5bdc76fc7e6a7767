// The polyphase form of a convolution that enlarges its images by a whole factor. The output pixels with one remainder
// by that factor all meet the input under the same taps, so each such phase is a plain convolution with a small window.

#include <algorithm>
#include <map>

#include "ops/matmul/matmul.hpp"
#include "ops/passes/passes.hpp"
#include "ops/raster/raster.hpp"

namespace hekla {
namespace {

constexpr std::int64_t most_phases = 64;
/// Below so many pixels a convolution waits for its weights, of which the phases of an upsampling have more.
constexpr std::int64_t least_upsampled_pixels = 256;

/// The images before they are enlarged, and the factor on each axis.
struct Enlargement {
  Value images;
  Shape factors;
};

/// One phase along one axis.
struct AxisPhase {
  std::int64_t first = 0;   ///< Its first output pixel.
  std::int64_t before = 0;  ///< Its padding, which may be negative.
  /// For each of its taps, the original ones that fall on that pixel.
  std::vector<Shape> taps;
};

/// If `x` is a copy that repeats each pixel, as nearest upsampling does.
std::optional<Enlargement> upsampling_behind(const Program& program, const Value& x) {
  const std::optional<Value> repeated = before_reshaping(program, x);
  const auto axes = repeated ? runs_by_axis(*repeated, x.shape) : std::nullopt;
  if (!axes) return std::nullopt;
  Enlargement found{.images = {.tensor = repeated->tensor, .type = x.type, .offset = repeated->offset}};
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    Runs runs = (*axes)[axis];
    if (axis > 0 && axis + 1 < x.rank()) {
      const bool repeats = !runs.empty() && runs.back().stride == 0;
      found.factors.push_back(repeats ? runs.back().size : Size(1));
      if (repeats) runs.pop_back();
    }
    if (runs.size() > 1) return std::nullopt;
    const Run kept = runs.empty() ? Run() : runs[0];
    found.images.shape.push_back(kept.size);
    found.images.strides.push_back(kept.stride);
  }
  const bool pays = element_count(found.factors) > 1 && found.images.count(1, x.rank() - 1) >= least_upsampled_pixels;
  return pays ? std::optional(found) : std::nullopt;
}

/// None if some phase has no taps, has gaps between them, or sees nothing of the `input` pixels.
std::vector<AxisPhase> phases_along(const Window& window, std::size_t axis, std::int64_t factor, std::int64_t input) {
  std::vector<AxisPhase> phases;
  for (std::int64_t first = 0; first < std::min(factor, window.output[axis]); ++first) {
    std::map<std::int64_t, Shape> by_pixel;
    for (std::int64_t tap = 0; tap < window.size[axis]; ++tap) {
      const std::int64_t reach = tap * window.dilation[axis] - window.before[axis];
      const std::int64_t place = window.transposed ? first - reach : first + reach;
      const std::int64_t rest = (place % factor + factor) % factor;
      if (!window.transposed || rest == 0) by_pixel[(place - rest) / factor].push_back(tap);
    }
    if (by_pixel.empty()) return {};
    const std::int64_t nearest = by_pixel.begin()->first;
    if (by_pixel.rbegin()->first - nearest >= std::ssize(by_pixel) || nearest >= input) return {};
    AxisPhase& phase = phases.emplace_back(AxisPhase{.first = first, .before = -nearest});
    for (auto& [pixel, taps] : by_pixel) phase.taps.push_back(std::move(taps));
  }
  return phases;
}

/// A convolution whose result and epilogue's operands all have the shape of images.
class PhaseSplitter {
 public:
  PhaseSplitter(Program& program, const Convolution& convolution, Shape factors,
                std::vector<std::vector<AxisPhase>> phases)
      : b_(program), groups_(convolution.groups()), factors_(std::move(factors)), phases_(std::move(phases)) {}

  /// Adds the phases of all axes after those that `window` has.
  void add(const Operation& whole, const Window& window, DataType weight_type) {
    const std::size_t axis = window.size.size();
    if (axis == phases_.size()) {
      Operation part = whole;
      part.primitive = std::make_shared<Convolution>(window, groups_);
      part.inputs[1] = b_.cast(part.inputs[1], weight_type);
      b_.program().add(std::move(part));
      return;
    }
    const auto along = static_cast<std::int64_t>(axis) + 1;
    for (const AxisPhase& phase : phases_[axis]) {
      Operation part = whole;
      const std::int64_t count = divide_up(whole.outputs[0].size(along) - phase.first, factors_[axis]);
      for (Values* const values : {&part.outputs, &part.epilogue.operands}) {
        for (Value& x : *values) x = slice(x, along, phase.first, count, factors_[axis]);
      }
      const std::int64_t skipped = std::max<std::int64_t>(-phase.before, 0);
      const std::int64_t input = whole.inputs[0].size(along) - skipped;
      part.inputs = {slice(whole.inputs[0], along, skipped, input), weights_of(whole.inputs[1], along, phase)};
      Window own = window;
      own.input.push_back(input);
      own.output.push_back(count);
      own.size.push_back(std::ssize(phase.taps));
      own.stride.push_back(1);
      own.dilation.push_back(1);
      own.before.push_back(phase.before + skipped);
      own.after.push_back(std::max<std::int64_t>(count - 1 + own.size.back() - own.before.back() - input, 0));
      add(part, own, weight_type);
    }
  }

 private:
  Value weights_of(const Value& weights, std::int64_t axis, const AxisPhase& phase) {
    Values sums;
    for (const Shape& taps : phase.taps) {
      Value& sum = sums.emplace_back(slice(weights, axis, taps[0], 1));
      for (const std::int64_t tap : std::span(taps).subspan(1)) sum = b_.add(sum, slice(weights, axis, tap, 1));
    }
    return b_.concat(sums, axis);
  }

  Builder b_;
  std::int64_t groups_;
  Shape factors_;
  std::vector<std::vector<AxisPhase>> phases_;
};

void split_into_phases(Program& program, Operation whole) {
  const Convolution convolution = *whole.as<Convolution>();
  const Window& window = convolution.window();
  const Value weights = whole.inputs[1];
  std::optional<Enlargement> enlargement;
  if (window.transposed) {
    enlargement = {whole.inputs[0], window.stride};
  } else if (element_count(window.stride) == 1) {
    enlargement = upsampling_behind(program, whole.inputs[0]);
  }
  const auto is_few = [](std::int64_t factor) { return factor <= most_phases; };
  if (!enlargement || !std::ranges::all_of(enlargement->factors, is_few) ||
      !is_few(element_count(enlargement->factors)))
    return;
  std::vector<std::vector<AxisPhase>> phases;
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    const std::int64_t input = enlargement->images.shape[axis + 1];
    if (phases.emplace_back(phases_along(window, axis, enlargement->factors[axis], input)).empty()) return;
  }
  const Sizes shape = window.result_shape(whole.inputs[0].size(0), weights.size(0));
  for (Values* const values : {&whole.outputs, &whole.epilogue.operands}) {
    for (Value& x : *values) {
      const std::optional<Value> images = reshape_view(x, shape);
      if (!images) return;
      x = *images;
    }
  }
  // Sums of weights are rounded once.
  const bool sums_halves = !window.transposed && is_float(weights.type);
  whole.inputs = {enlargement->images,
                  Builder(program).cast(weights, sums_halves ? working_type(weights.type) : weights.type)};
  program.slot(whole.outputs[0].tensor).producers.clear();
  PhaseSplitter(program, convolution, enlargement->factors, std::move(phases)).add(whole, {}, weights.type);
}

}  // namespace

void split_phases(Program& program, const Capabilities& /*capabilities*/) {
  for (const std::size_t index : program.live_operations()) {
    const Operation& operation = program.operation(index);
    if (operation.as<Convolution>() == nullptr || program.slot(operation.outputs[0].tensor).producers.size() != 1)
      continue;
    // Taking taps out of a quantized weight would widen it, and bytes cannot hold the sums of taps.
    const Slot& weights = program.slot(operation.inputs[1].tensor);
    if (weights.is_folded() && !weights.format && weights.type != DataType::int8) split_into_phases(program, operation);
  }
}

}  // namespace hekla
