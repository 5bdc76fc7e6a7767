#include "ops/scan/scan.hpp"

#include <cmath>

#include "backend/base/formatted.hpp"
#include "backend/execution/encoder.hpp"
#include "backend/execution/host_tensor.hpp"
#include "ops/gather/gather.hpp"
#include "ops/gather/indexing.hpp"

namespace hekla {
namespace {

// One thread walks this far. Elementwise steps alone would pass over memory once for each doubling of the distance.
constexpr std::int64_t stretch = 128;

template <class T>
T combine(Function function, T a, T b) {
  // Unsigned, so that integers wrap.
  using Arithmetic = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  if (function == Function::add) return static_cast<Arithmetic>(a) + static_cast<Arithmetic>(b);
  if (function == Function::mul) return static_cast<Arithmetic>(a) * static_cast<Arithmetic>(b);
  return (function == Function::min ? a < b : a > b) || std::isnan(a) ? a : b;
}

/// Scans each stretch of the middle axis of [outer, length, inner] on its own. A second input holds the segments.
class Scan final : public Primitive {
 public:
  Scan(Function function, const Value& x, std::int64_t axis)
      : function_(function), outer_(x.count(0, axis)), length_(x.shape[axis]), inner_(x.count(axis + 1, x.rank())) {}

  [[nodiscard]] InputUse use_of(std::size_t /*input*/) const override { return InputUse::totalled; }
  [[nodiscard]] std::string describe() const override {
    return formatted("scan {} {}x{}x{}", name_of(function_), outer_, length_, inner_);
  }

  [[nodiscard]] Doubles doubles() const override { return Doubles::computed; }
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation,
                                             std::span<const Tensor> inputs) const override {
    const Value& y = operation.outputs[0];
    const Integers segments = inputs.size() > 1 ? integers_of(inputs[1]) : Integers::Zero(y.count());
    if (is_float(y.type)) return {make_tensor(y.type, y.shape, accumulate<double>(reals_of(inputs[0]), segments))};
    const Integers x = integers_of(inputs[0]);
    return {make_tensor(
        y.type, y.shape,
        y.type == DataType::uint64 ? accumulate<std::uint64_t>(x, segments) : accumulate<std::int64_t>(x, segments))};
  }

  void encode(Encoder& encoder, const Operation& operation) const override {
    const Sizes extents{outer_, length_, inner_};
    const Size stretches = divide_up(length_, stretch);
    Kernel kernel = encoder.kernel("scan.comp");
    kernel.read("source", operation.inputs[0], extents);
    if (operation.inputs.size() > 1) kernel.read("segments", operation.inputs[1], extents);
    kernel.result(operation, extents);
    kernel.define("COMBINE", formatted("combine_{}", name_of(function_)));
    kernel.define("STRETCH", stretch);
    kernel.pass("STRETCHES", stretches);
    kernel.pass("LENGTH", length_);
    kernel.pass("INNER", inner_);
    encoder.dispatch_items(std::move(kernel), outer_ * stretches * inner_);
  }

 private:
  template <class T, class Array>
  [[nodiscard]] Array accumulate(Array x, const Integers& segments) const {
    const std::int64_t inner = inner_;
    const std::int64_t length = length_;
    for (std::int64_t place = 0; place < x.size(); ++place) {
      const bool continues = place / inner % length % stretch != 0 && segments[place] == segments[place - inner];
      if (continues) x[place] = combine<T>(function_, x[place - inner], x[place]);
    }
    return x;
  }

  Function function_;
  Size outer_;
  Size length_;
  Size inner_;
};

/// Scans the stretches, then their ends, which each next stretch takes in.
Value scan_in_levels(Builder& b, Function function, const Value& x, std::int64_t axis,
                     const std::optional<Value>& segments) {
  Values inputs{x};
  if (segments) inputs.push_back(broadcast(*segments, x.shape));
  Value local = b.emit(std::make_shared<Scan>(function, x, axis), inputs, x.type, x.shape);
  if (x.shape[axis] <= stretch) return local;

  const auto ends = [&](const Value& all) {
    return slice(all, axis, stretch - 1, (x.shape[axis] - 1) / stretch, stretch);
  };
  const std::optional<Value> end_segments = segments ? std::optional(ends(*segments)) : std::nullopt;
  const Value totals = scan_in_levels(b, function, ends(local), axis, end_segments);
  const Value own = b.div(b.iota(x.shape[axis], DataType::int32), static_cast<double>(stretch));
  const Value previous = b.max(b.sub(own, 1.0), 0.0);
  Value continues = along_axis(b.less(0.0, own), x, axis);
  if (segments) continues = b.both(continues, b.equal(*segments, gather(b, *end_segments, previous, axis)));
  return b.select(continues, b.apply(function, {gather(b, totals, previous, axis), local}), local);
}

}  // namespace

Value scan(Builder& b, Function function, const Value& x, std::int64_t axis, const std::optional<Value>& segments) {
  axis = x.axis(axis);
  if (x.count() == 0 || x.shape[axis] == 1) return x;
  // Rounding the totals that are carried along would shift whole stretches.
  const bool narrow = is_float(x.type) && size_of(x.type) < 4 && x.shape[axis] > stretch;
  return b.cast(scan_in_levels(b, function, narrow ? b.cast(x, DataType::float32) : x, axis, segments), x.type);
}

}  // namespace hekla
