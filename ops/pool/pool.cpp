#include "ops/pool/pool.hpp"

#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "ops/elementwise/elementwise.hpp"
#include "ops/reduce/reduce.hpp"

namespace hekla {
namespace {

/// Channels last.
class Pool final : public Primitive {
 public:
  Pool(Pooling kind, Window window) : kind_(kind), window_(std::move(window)) {}

  [[nodiscard]] InputUse use_of(std::size_t /*input*/) const override { return InputUse::moved; }
  [[nodiscard]] std::string describe() const override {
    constexpr std::array names{"maximum", "mean", "mean with padding"};
    return formatted("pool {} {}", names.at(static_cast<std::size_t>(kind_)), window_.describe());
  }

  [[nodiscard]] Doubles doubles() const override { return Doubles::computed; }
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation,
                                             std::span<const Tensor> inputs) const override {
    const Value& result = operation.outputs[0];
    const std::int64_t channels = inputs[0].shape().back();
    const std::int64_t pixels = element_count(window_.output);
    const Reals x = reals_of(inputs[0]);
    Reals y = Reals::Zero(result.count());
    for (std::int64_t place = 0; place < inputs[0].shape()[0] * pixels; ++place) {
      auto pooled = y.segment(place * channels, channels);
      double count = 0;
      for (std::int64_t tap = 0; tap < window_.taps(); ++tap) {
        const std::int64_t source = window_.source(place % pixels, tap);
        if (source == Window::padding && kind_ == Pooling::mean_with_padding) ++count;
        if (source < 0) continue;
        const auto pixel = x.segment((place / pixels * element_count(window_.input) + source) * channels, channels);
        if (kind_ == Pooling::maximum && count > 0) {
          pooled = pooled.max<Eigen::PropagateNaN>(pixel);
        } else {
          pooled += pixel;
        }
        ++count;
      }
      if (kind_ != Pooling::maximum) pooled /= std::max(count, 1.0);
    }
    return {make_tensor(result.type, result.shape, y)};
  }

  [[nodiscard]] std::vector<SplitAxis> split_axes(const Operation& operation) const override {
    return window_.split_axes(operation, [this](const Window& part) { return std::make_shared<Pool>(kind_, part); });
  }

  void encode(Encoder& encoder, const Operation& operation) const override {
    const Value& x = operation.inputs[0];
    const std::int64_t channels = x.size(-1);
    const Size pixels = x.size(0) * element_count(window_.output);
    const std::int64_t lanes = streaming_lanes(encoder, operation, channels);
    Shape padded = window_.input;
    for (std::size_t axis = 0; axis < padded.size(); ++axis) padded[axis] += window_.before[axis] + window_.after[axis];

    Kernel kernel = encoder.kernel("pool.comp");
    window_.define(kernel);
    kernel.define_flag("MAXIMUM", kind_ == Pooling::maximum);
    kernel.define_flag("COUNT_PADDING", kind_ == Pooling::mean_with_padding);
    kernel.define("TOGETHER", taps_together());
    kernel.pass("PADDED_SIZE", padded, 1);
    kernel.pass("CHANNELS", channels);
    kernel.read("source", x, window_.input_extents(x.size(0), {channels}), lanes);
    kernel.result(operation, {pixels, channels}, lanes);
    encoder.dispatch_items(std::move(kernel), pixels * channels / lanes);
  }

 private:
  /// A small window whole, or else a short line of it.
  [[nodiscard]] std::int64_t taps_together() const {
    constexpr std::int64_t most = 13;
    if (window_.taps() <= most) return window_.taps();
    return window_.size.back() <= most ? window_.size.back() : 1;
  }

  Pooling kind_;
  Window window_;
};

}  // namespace

Value pool(Builder& b, Pooling kind, const Value& x, const Window& window) {
  const Sizes shape = window.result_shape(x.size(0), x.size(1));
  if (x.count(2, x.rank()) == 0) return move_axis(b.filled(shape, 0, x.type), -1, 1);
  // A window over the whole image would leave each thread a long chain of reads.
  const auto are_all = [](const Shape& list, std::int64_t number) {
    return std::ranges::count(list, number) == std::ssize(list);
  };
  if (window.size == window.input && are_all(window.output, 1) && are_all(window.before, 0) &&
      are_all(window.dilation, 1))
    return reduce(b, kind == Pooling::maximum ? Reduction::maximum : Reduction::mean, x, axes_between(2, x.rank()));
  return move_axis(b.emit(std::make_shared<Pool>(kind, window), {move_axis(x, 1, -1)}, x.type, shape), -1, 1);
}

Value sum_pool(Builder& b, const Value& x, Window window) {
  // With padding under all of the last window too, every mean is over equally many taps.
  for (std::size_t axis = 0; axis < window.after.size(); ++axis) window.after[axis] += window.stride[axis];
  return b.mul(pool(b, Pooling::mean_with_padding, x, window), static_cast<double>(window.taps()));
}

}  // namespace hekla
