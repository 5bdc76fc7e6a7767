#include "ops/matmul/unfold.hpp"

#include "backend/execution/encoder.hpp"
#include "backend/execution/host_tensor.hpp"
#include "ops/matmul/matmul.hpp"

namespace hekla {
namespace {

class Unfold final : public Primitive {
 public:
  explicit Unfold(Window window) : window_(std::move(window)) {}

  [[nodiscard]] std::string describe() const override { return "unfold " + window_.describe(); }
  [[nodiscard]] bool moves_elements() const override { return true; }

  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation,
                                             std::span<const Tensor> inputs) const override {
    const Value& y = operation.outputs[0];
    const std::int64_t channels = inputs[0].shape().back();
    const std::int64_t given = element_count(window_.input);
    const std::int64_t made = element_count(window_.output);
    const std::int64_t pixels = inputs[0].shape()[0] * made;
    const Reals x = reals_of(inputs[0]);
    Reals unfolded = Reals::Zero(y.count());
    for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
      for (std::int64_t tap = 0; tap < window_.taps(); ++tap) {
        const std::int64_t source = window_.source(pixel % made, tap);
        if (source < 0) continue;
        unfolded.segment(pixel * (unfolded.size() / pixels) + tap * channels, channels) =
            x.segment((pixel / made * given + source) * channels, channels);
      }
    }
    return {make_tensor(y.type, y.shape, unfolded)};
  }

  [[nodiscard]] std::vector<SplitAxis> split_axes(const Operation& operation) const override {
    return window_.split_axes(operation, [](const Window& part) { return std::make_shared<Unfold>(part); });
  }

  void encode(Encoder& encoder, const Operation& operation) const override {
    const Value& x = operation.inputs[0];
    const std::int64_t lines = x.count(1, x.rank() - 2);
    const Size pixels = x.size(0) * lines * window_.output.back();
    const std::int64_t width = operation.outputs[0].count() / pixels;
    const std::int64_t lanes = lanes_for(width, 8);
    Kernel kernel = encoder.kernel("unfold.comp");
    kernel.read("source", x, {x.size(0), lines, x.size(-2), x.size(-1)});
    kernel.result(operation, {pixels, width}, lanes);
    kernel.define("WIDTH", width);
    kernel.define("CHANNELS", x.size(-1));
    kernel.define("TAPS", window_.size.back());
    kernel.pass("STRIDE", window_.stride.back());
    kernel.pass("DILATION", window_.dilation.back());
    kernel.pass("PADDING", window_.before.back());
    kernel.pass("LINES", lines);
    kernel.pass("INPUTS", x.size(-2));
    kernel.pass("OUTPUTS", window_.output.back());
    encoder.dispatch_items(std::move(kernel), pixels * width / lanes);
  }

 private:
  Window window_;
};

/// Takes away a window's extent on an axis, along which there are then `positions` in the input and in the output.
void make_pointwise(Window& window, std::size_t axis, std::int64_t positions) {
  window.input[axis] = window.output[axis] = positions;
  window.size[axis] = window.stride[axis] = window.dilation[axis] = 1;
  window.before[axis] = window.after[axis] = 0;
}

}  // namespace

void unfold_last_axis(Builder& b, Operation& convolution, std::int64_t multiple) {
  Window window = convolution.as<Convolution>()->window();
  Value& x = convolution.inputs[0];
  Value& weights = convolution.inputs[1];
  const std::int64_t channels = window.size.back() * x.size(-1);

  Sizes shape = x.shape;
  shape.end()[-2] = window.output.back();
  shape.back() = round_up(channels, multiple);
  const std::size_t last = window.size.size() - 1;
  Window along_last = window;
  for (std::size_t axis = 0; axis < last; ++axis) make_pointwise(along_last, axis, window.input[axis]);
  x = b.emit(std::make_shared<Unfold>(along_last), {x}, x.type, shape);

  shape = weights.shape;
  shape.end()[-2] = 1;
  shape.back() = channels;
  weights = b.reshape(weights, shape);

  make_pointwise(window, last, window.output.back());
  convolution.primitive = std::make_shared<Convolution>(window, 1);
}

}  // namespace hekla
