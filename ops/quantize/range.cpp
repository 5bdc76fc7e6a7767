#include "ops/quantize/range.hpp"

#include <algorithm>

#include "backend/execution/host_tensor.hpp"
#include "backend/execution/range_finder.hpp"
#include "backend/execution/split_axes.hpp"
#include "ops/raster/raster.hpp"

namespace hekla {
namespace {

class DynamicRange : public RangeFinder {
 public:
  [[nodiscard]] std::string describe() const final { return "range"; }
  [[nodiscard]] InputUse use_of(std::size_t /*input*/) const final { return InputUse::moved; }

  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& /*operation*/,
                                             std::span<const Tensor> inputs) const final {
    Reals ends = Reals::Zero(2);
    for (const double x : reals_of(inputs[0])) {
      double& end = ends[x < 0 ? 0 : 1];
      if (std::isnan(x) || std::abs(x) > std::abs(end)) end = x;
    }
    return {make_tensor(DataType::float32, {2}, ends)};
  }

  void encode(Encoder& encoder, const Operation& operation) const override;
};

/// The same on a range that other dispatches have begun, so that it can be done in parts.
class RangeWidening final : public DynamicRange {
 public:
  void encode(Encoder& encoder, const Operation& operation) const override {
    // A thread has so many reads under way. Threads are few, since all end with atomics on the same two words.
    constexpr std::int64_t together = 4;
    constexpr std::int64_t threads_a_core = 1024;
    constexpr std::int64_t most_steps = 1024;
    const Value& x = operation.inputs[0];
    const std::int64_t lanes = lanes_for(x.count(), 4);
    const std::int64_t steps = divide_up(x.count().upper_bound(), lanes * together);
    Kernel kernel = encoder.kernel("range.comp");
    kernel.read("source", x, {x.count()}, lanes);
    kernel.widen_range(operation.outputs[0].tensor);
    kernel.define("TOGETHER", together);
    kernel.pass("WORDS", x.count() / lanes);
    const std::int64_t filling = encoder.capabilities().compute_units * threads_a_core;
    encoder.dispatch_items(std::move(kernel), std::clamp(filling, divide_up(steps, most_steps), steps));
  }

  [[nodiscard]] std::vector<SplitAxis> split_axes(const Operation& operation) const override {
    std::vector<SplitAxis> axes =
        split_axes_between_elements({.inputs = operation.inputs, .outputs = operation.inputs});
    for (SplitAxis& axis : axes) axis.inner = 0;
    return axes;
  }
};

void DynamicRange::encode(Encoder& encoder, const Operation& operation) const {
  const Value& y = operation.outputs[0];
  const bool direct = operation.epilogue.terms.empty() && encoder.is_plain(y);
  const Value ends = direct ? y : encoder.scratch(DataType::float32, {2});
  Kernel clear = encoder.kernel("clear.comp");
  clear.write("target", ends, {2});
  encoder.dispatch_items(std::move(clear), 2, "cleared");
  if (encoder.tensor(operation.inputs[0]).range == ends.tensor) return;
  encode_in_parts(encoder,
                  {.primitive = std::make_shared<RangeWidening>(), .inputs = operation.inputs, .outputs = {ends}});
  if (!direct) encode_copy(encoder, ends, operation);
}

}  // namespace

Value range_with_zero(Builder& b, const Value& x) {
  const Value distinct = unbroadcast(x);
  return b.emit(std::make_shared<DynamicRange>(), {permute(distinct, memory_order(distinct))}, DataType::float32, {2});
}

}  // namespace hekla
