#include "ops/sample/regions.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backend/base/arithmetic.hpp"
#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "ops/elementwise/elementwise.hpp"
#include "ops/gather/gather.hpp"
#include "ops/reduce/reduce.hpp"

namespace hekla {
namespace {

// A region is its image, then pairs (across, down) for its start, the size of a bin, and the samples in a bin.
constexpr std::int64_t region_fields = 7;
constexpr std::int64_t most_samples = 1024;
constexpr std::int64_t samples_per_part = 4096;

/// The samples of a bin along one axis, as in shaders/regions.comp.
struct Line {
  Line(const double* pairs, std::int64_t bin, std::int64_t pixels)
      : start(pairs[0] + static_cast<double>(bin) * pairs[2]), count(pairs[4]), step(pairs[2] / count), size(pixels) {
    const auto bounded = [&](double index) {
      return static_cast<std::int64_t>(index > 0 ? std::min(index, count) : 0);
    };
    first = step > 0 ? bounded((-1 - start) / step - 1) : 0;
    last = bounded(step > 0 ? (static_cast<double>(size) - start) / step + 2 : count);
  }

  /// The pixel on one side of a sample, and its weight.
  [[nodiscard]] std::pair<std::int64_t, double> tap(std::int64_t sample, std::int64_t side) const {
    const double place = start + (static_cast<double>(sample) + 0.5) * step;
    if (std::isnan(place) || place < -1 || place > static_cast<double>(size)) return {0, 0};
    const double inside = std::clamp(place, 0.0, static_cast<double>(size - 1));
    const double fraction = inside - std::floor(inside);
    return {std::min(static_cast<std::int64_t>(inside) + side, size - 1), side == 1 ? fraction : 1 - fraction};
  }

  [[nodiscard]] bool is_whole() const { return count > 0 && static_cast<double>(last - first) == count; }

  double start;
  double count;
  double step;
  std::int64_t size;
  std::int64_t first = 0;
  std::int64_t last = 0;
};

/// Pools images [image, row, column, channel] into [region, row, column, part, channel], where the parts of a bin
/// take its rows of samples in turn. No composition does this, since the data decides how many samples there are.
class PoolRegions final : public Primitive {
 public:
  PoolRegions(const Bins& bins, std::int64_t parts)
      : rows_(bins.rows), columns_(bins.columns), parts_(parts), maximum_(bins.maximum) {}

  [[nodiscard]] InputUse use_of(std::size_t input) const override {
    return input == 0 ? InputUse::moved : InputUse::coordinates;
  }
  [[nodiscard]] std::string describe() const override {
    return formatted("regions {} {}x{} in {} parts", maximum_ ? "maximum" : "mean", rows_, columns_, parts_);
  }

  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation,
                                             std::span<const Tensor> inputs) const override {
    const Value& result = operation.outputs[0];
    const Value& source = operation.inputs[0];
    const std::int64_t channels = source.size(3);
    const Reals x = reals_of(inputs[0]);
    const Reals regions = reals_of(inputs[1]);
    Reals y(std::int64_t{result.count()});
    for (std::int64_t item = 0; item < result.count() / channels; ++item) {
      const std::int64_t bin = item / parts_;
      const auto region = regions.segment(bin / (rows_ * columns_) * region_fields, region_fields);
      const Line across(region.data() + 1, bin % columns_, source.size(2));
      const Line down(region.data() + 2, bin / columns_ % rows_, source.size(1));
      const double* const image = x.data() + static_cast<std::int64_t>(region[0]) * source.count(1, 4);
      y.segment(item * channels, channels) = pool_part(image, channels, across, down, item % parts_);
    }
    return {make_tensor(result.type, result.shape, y)};
  }

  void encode(Encoder& encoder, const Operation& operation) const override {
    const Value& x = operation.inputs[0];
    const Value& y = operation.outputs[0];
    const std::int64_t lanes = streaming_lanes(encoder, operation, x.size(3));
    Kernel kernel = encoder.kernel("regions.comp");
    kernel.define_flag("MAXIMUM", maximum_);
    kernel.pass("IMAGES", x.size(0));
    kernel.pass("HEIGHT", x.size(1));
    kernel.pass("WIDTH", x.size(2));
    kernel.pass("CHANNELS", x.size(3));
    kernel.pass("ROWS", rows_);
    kernel.pass("COLUMNS", columns_);
    kernel.pass("PARTS", parts_);
    kernel.read("source", x, x.shape, lanes);
    kernel.read("regions", operation.inputs[1], operation.inputs[1].shape);
    kernel.result(operation, {y.count() / x.size(3), x.size(3)}, lanes);
    encoder.dispatch_items(std::move(kernel), y.count() / lanes);
  }

 private:
  [[nodiscard]] Reals pool_part(const double* image, std::int64_t channels, const Line& across, const Line& down,
                                std::int64_t part) const {
    const bool no_zeros = maximum_ && across.is_whole() && down.is_whole();
    Reals pooled = Reals::Constant(channels, no_zeros ? -std::numeric_limits<double>::infinity() : 0);
    for (std::int64_t row = down.first + part; row < down.last; row += parts_) {
      for (std::int64_t column = across.first; column < across.last; ++column) {
        for (std::int64_t corner = 0; corner < 4; ++corner) {
          const auto [y, y_weight] = down.tap(row, corner / 2);
          const auto [x, x_weight] = across.tap(column, corner % 2);
          Reals term = Reals::Zero(channels);
          const double weight = y_weight * x_weight;
          if (weight != 0) term = weight * Reals::Map(image + (y * across.size + x) * channels, channels);
          if (maximum_) {
            pooled = pooled.max<Eigen::PropagateNaN>(term);
          } else {
            pooled += term / (across.count * down.count);
          }
        }
      }
    }
    return pooled;
  }

  std::int64_t rows_;
  std::int64_t columns_;
  std::int64_t parts_;
  bool maximum_;
};

Value describe_regions(Builder& b, const Value& x, const Value& boxes, const Value& images, const Bins& bins) {
  // Looked up rather than cast, so that an index out of range fails the run.
  const Value image = unsqueeze(gather(b, b.iota(x.size(0), DataType::float32), images, 0), 1);
  const Value corners = b.sub(b.mul(b.cast(boxes, DataType::float32), bins.scale), bins.half_pixel ? 0.5 : 0);
  const Value start = slice(corners, 1, 0, 2);
  Value extent = b.sub(slice(corners, 1, 2, 2), start);
  if (!bins.half_pixel) extent = b.max(extent, 1.0);
  const Value bin = b.div(extent, b.constant({bins.columns, bins.rows}, DataType::float32));
  // The limit keeps a count within the kernel's integers.
  const Value count = bins.samples > 0 ? b.filled(bin.shape, static_cast<double>(bins.samples), DataType::float32)
                                       : b.select(b.less(0.0, bin), b.min(b.neg(b.floor(b.neg(bin))), 0x1p30), 0.0);
  return b.concat(std::array{image, start, bin, count}, 1);
}

}  // namespace

Value pool_regions(Builder& b, const Value& x, const Value& boxes, const Value& images, const Bins& bins) {
  require_float(x);
  if (x.rank() != 4) fail("an input of shape {} is not images of 2 dimensions", to_string(x.shape));
  if (images.rank() != 1 || boxes.shape != Shape{images.size(0), 4}) {
    fail("regions of shape {} do not fit indices of shape {}", to_string(boxes.shape), to_string(images.shape));
  }
  if (bins.rows < 1 || bins.columns < 1) fail("the output cannot be {} by {}", bins.rows, bins.columns);
  if (bins.samples < 0 || bins.samples > most_samples) fail("the sampling ratio cannot be {}", bins.samples);
  const Shape shape{images.size(0), x.size(1), bins.rows, bins.columns};
  if (element_count(shape) == 0 || x.count(2, 4) == 0) return b.filled(shape, 0, x.type);

  // A bin that could cover much of a large image is shared among threads, which keeps their loops short.
  const std::int64_t samples = bins.samples > 0 ? Size(bins.samples * bins.samples)
                                                : divide_up(x.size(2), bins.rows) * divide_up(x.size(3), bins.columns);
  const std::int64_t parts = divide_up(samples, samples_per_part);
  const Values inputs{move_axis(x, 1, -1), describe_regions(b, x, boxes, images, bins)};
  const Value partial = b.emit(std::make_shared<PoolRegions>(bins, parts), inputs, x.type,
                               {images.size(0), bins.rows, bins.columns, parts, x.size(1)});
  return move_axis(pick(reduce(b, bins.maximum ? Reduction::maximum : Reduction::sum, partial, {3}), 3, 0), -1, 1);
}

}  // namespace hekla
