#include "backend/base/formatted.hpp"
#include "ops/elementwise/elementwise.hpp"
#include "ops/product/product.hpp"

namespace hekla {
namespace {

/// How many pixels a thread makes, where strips serve the window at all.
std::optional<std::int64_t> strip_for(Encoder& encoder, const Window& window, std::int64_t items) {
  constexpr std::int64_t longest_line = 7;
  if (window.transposed || (window.size.back() - 1) * window.dilation.back() >= longest_line ||
      window.stride.back() > 2) {
    return std::nullopt;
  }
  // Longer strips read less, but leave fewer threads to hide each other's waiting.
  const std::int64_t items_per_core = items / encoder.capabilities().compute_units;
  std::size_t way = 0;
  while (way < 2 && (512 << way) <= items_per_core && (4 << way) <= window.output.back()) ++way;
  if (encoder.capabilities().tuning) {
    way = encoder.choose(formatted("depthwise {} of {} items", window.describe(), items),
                         {"strips of 1", "strips of 2", "strips of 4"}, way);
  }
  return 1 << way;
}

}  // namespace

void Convolution::encode_depthwise(Encoder& encoder, const Operation& operation) const {
  const Value& x = operation.inputs[0];
  const ProductSize size = size_of(operation);
  const std::int64_t lanes = streaming_lanes(encoder, operation, groups_);
  std::int64_t items = size.m * groups_ / lanes;
  const std::optional<std::int64_t> strip = strip_for(encoder, window_, items);
  Kernel kernel = encoder.kernel(strip ? "depthwise_strips.comp" : "depthwise.comp");
  window_.define(kernel);
  kernel.pass("CHANNELS", groups_);
  kernel.read("source", x, window_.input_extents(x.size(0), {groups_}), lanes);
  kernel.read("weights", move_axis(operation.inputs[1], 0, -1), {window_.taps(), groups_}, lanes);
  kernel.result(operation, {size.m, groups_}, lanes);
  kernel.count_arithmetic(size.arithmetic());
  if (strip) {
    const std::int64_t strips = divide_up(window_.output.back(), *strip);
    kernel.define("STRIP", *strip);
    kernel.pass("STRIPS", strips);
    items = items / window_.output.back() * strips;
  }
  encoder.dispatch_items(std::move(kernel), items);
}

}  // namespace hekla
