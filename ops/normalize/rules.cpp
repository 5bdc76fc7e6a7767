#include "ops/rules.hpp"

#include <algorithm>

#include "ops/builtin.hpp"
#include "ops/normalize/normalize.hpp"
#include "ops/normalize/softmax.hpp"
#include "ops/pool/pool.hpp"
#include "ops/raster/raster.hpp"
#include "ops/reduce/reduce.hpp"

namespace hekla {
namespace {

double epsilon_of(const Call& call) { return call.real("epsilon", 1e-5); }

Shape trailing_axes(const Call& call, std::int64_t otherwise) {
  const Value& x = call.input(0);
  return axes_between(x.axis(call.integer("axis", otherwise)), x.rank());
}

auto softmax_rule(bool logarithm) {
  return [logarithm](Builder& b, const Call& call) {
    const Shape axes = call.version() < 13 ? trailing_axes(call, 1) : Shape{call.integer("axis", -1)};
    return softmax(b, call.input(0), axes, logarithm ? SoftmaxKind::logarithm : SoftmaxKind::plain);
  };
}

struct Moments {
  Value mean;
  Value variance;
};

Moments moments_of(Builder& b, const Value& x, const Shape& axes) {
  const Value floats = b.cast(x, working_type(x.type));
  const Value mean = reduce(b, Reduction::mean, floats, axes);
  const Value centred = b.sub(floats, mean);
  return {.mean = mean, .variance = reduce(b, Reduction::mean, b.mul(centred, centred), axes)};
}

Value scale_channels(Builder& b, const Value& x, const Value& scale, const Value& shift) {
  return b.add(b.mul(x, along_axis(b.cast(scale, x.type), x, 1)), along_axis(b.cast(shift, x.type), x, 1));
}

void check_batch_form(const Call& call) {
  require_test_mode(call);
  limit_outputs(call, call.flag("training_mode") ? 3 : 1);
}

Values batch_normalization(Builder& b, const Call& call) {
  check_batch_form(call);
  Value x = call.input(0).rank() == 1 ? unsqueeze(call.input(0), 1) : call.input(0);
  // With statistics for each position, each is a channel of its own.
  if (!call.flag("spatial", true) && call.input(1).count() != x.size(1))
    x = b.reshape(x, {x.size(0), x.count(1, x.rank())});
  const auto floats = [&](std::size_t index) {
    const Value& given = call.input(index);
    return b.cast_as_asked(b.reshape(given, {given.count()}), working_type(x.type));
  };
  Moments moments{.mean = floats(3), .variance = floats(4)};
  Values outputs(1);
  if (call.flag("training_mode")) {
    Shape axes = axes_between(2, x.rank());
    axes.push_back(0);
    const Moments batch = moments_of(b, x, axes);
    moments = {.mean = b.reshape(batch.mean, {x.size(1)}), .variance = b.reshape(batch.variance, {x.size(1)})};
    const double momentum = call.real("momentum", 0.9);
    const auto running = [&](std::size_t index, const Value& current) {
      return b.cast_as_asked(b.add(b.mul(floats(index), momentum), b.mul(current, 1 - momentum)),
                             call.input(index).type);
    };
    outputs.insert(outputs.end(), {running(3, moments.mean), running(4, moments.variance)});
  }
  const Value scale = b.div(floats(1), b.sqrt(b.add(moments.variance, epsilon_of(call))));
  const Value y = scale_channels(b, x, scale, b.sub(floats(2), b.mul(moments.mean, scale)));
  outputs[0] = b.reshape(y, call.input(0).shape);
  return outputs;
}

Values layer_normalization(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Shape axes = trailing_axes(call, -1);
  Value y = b.mul(normalize(b, x, axes, true, epsilon_of(call)), call.input(1));
  if (const std::optional<Value> shift = call.optional_input(2)) y = b.add(y, *shift);
  if (!call.wants_output(1) && !call.wants_output(2)) return {y};
  const Moments moments = moments_of(b, x, axes);
  const Value inverse = b.div(1.0, b.sqrt(b.add(moments.variance, epsilon_of(call))));
  return {y, b.cast_as_asked(moments.mean, DataType::float32), b.cast_as_asked(inverse, DataType::float32)};
}

Value rms_normalization(Builder& b, const Call& call) {
  const Value normal = normalize(b, call.input(0), trailing_axes(call, -1), false, epsilon_of(call));
  return b.mul(b.cast_as_asked(normal, call.input(1).type), call.input(1));
}

Value normalize_groups(Builder& b, const Call& call, const Value& x, Size groups) {
  Sizes shape = x.shape;
  shape[1] /= groups;
  shape.insert(shape.begin() + 1, groups);
  return b.reshape(normalize(b, b.reshape(x, shape), axes_between(2, x.rank() + 1), true, epsilon_of(call)), x.shape);
}

/// Whether `x` is a weight whose elements are all `number`.
bool is_all(Builder& b, const Value& x, double number) {
  return b.program().is_known(x) && std::ranges::count(b.reals(x), number) == x.count();
}

/// With a scale and a shift for each group.
Value normalize_and_scale_groups(Builder& b, const Call& call, const Value& x, Size groups) {
  const Value normal = normalize_groups(b, call, x, groups);
  const auto for_channels = [&](const Value& list) {
    if (list.shape != Sizes{groups})
      fail("{} values are needed, not a tensor of shape {}", groups, to_string(list.shape));
    return b.reshape(broadcast(unsqueeze(list, 1), {groups, x.size(1) / groups}), {x.size(1)});
  };
  const Value scale = for_channels(call.input(1));
  const Value shift = for_channels(call.input(2));
  return is_all(b, call.input(1), 1) && is_all(b, call.input(2), 0) ? normal : scale_channels(b, normal, scale, shift);
}

Value instance_normalization(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  if (x.count() == 0) return x;
  // A group norm is exported as this between two Reshapes, which would each copy images that have their channels last.
  const std::optional<Value> images = before_reshaping(b.program(), x);
  const bool grouped = images && images->rank() > 2 && always_equal(images->size(0), x.size(0)) &&
                       always_multiple(images->size(1), x.size(1));
  return b.reshape(normalize_and_scale_groups(b, call, grouped ? *images : x, x.size(1)), x.shape);
}

Value group_normalization(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const auto groups = call.require<std::int64_t>("num_groups");
  if (groups < 1 || x.size(1) % groups != 0) fail("{} channels do not make {} groups", x.size(1), groups);
  if (call.version() < 21) return normalize_and_scale_groups(b, call, x, groups);
  return scale_channels(b, normalize_groups(b, call, x, groups), call.input(1), call.input(2));
}

Value local_response_normalization(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  require_float(x);
  const auto size = call.require<std::int64_t>("size");
  if (size < 1) fail("the size cannot be {}", size);
  if (x.count() == 0) return x;
  const std::int64_t channels = x.size(1);
  const std::int64_t before = std::min((size - 1) / 2, channels - 1);
  const std::int64_t after = std::min(size / 2, channels - 1);
  const Window window{.input = {channels},
                      .output = {channels},
                      .size = {before + 1 + after},
                      .stride = {1},
                      .dilation = {1},
                      .before = {before},
                      .after = {after}};
  // The channels of each pixel are pooled as an image of their own.
  const Value pixels = b.cast(move_axis(x, 1, -1), working_type(x.type));
  const Value sums = sum_pool(b, b.reshape(b.mul(pixels, pixels), {x.count() / channels, 1, channels}), window);
  const Value base = b.add(b.mul(sums, call.real("alpha", 1e-4) / static_cast<double>(size)), call.real("bias", 1));
  const Value factor =
      move_axis(b.reshape(b.apply(Function::pow, {base, -call.real("beta", 0.75)}), pixels.shape), -1, 1);
  return b.cast(b.mul(b.cast(x, working_type(x.type)), factor), x.type);
}

Value lp_normalization(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  require_float(x);
  const std::int64_t p = call.integer("p", 2);
  if (p != 1 && p != 2) fail("p must be 1 or 2, not {}", p);
  const Value floats = b.cast(x, working_type(x.type));
  const Value powers = p == 1 ? b.abs(floats) : b.mul(floats, floats);
  const Value sum = reduce(b, Reduction::sum, powers, {call.integer("axis", -1)});
  // A row without a norm holds zeros, which stay.
  const Value norm = b.select(b.equal(sum, 0.0), 1.0, p == 1 ? sum : b.sqrt(sum));
  return b.cast(b.div(b.cast(x, working_type(x.type)), norm), x.type);
}

Value mean_variance_normalization(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Shape axes = call.integers("axes", {0, 2, 3});
  // ONNX adds 1e-9 to the deviation, and so about its square to the variance.
  return normalize(b, x, axes.empty() ? axes_between(0, x.rank()) : axes, true, 1e-18);
}

}  // namespace

void add_normalize_rules(Rules& rules) {
  rules.add("BatchNormalization", batch_normalization).checks(check_batch_form);
  rules.add("GroupNormalization", group_normalization);
  rules.add("InstanceNormalization", instance_normalization);
  rules.add("LRN", local_response_normalization);
  rules.add("LayerNormalization", layer_normalization);
  rules.add("LogSoftmax", softmax_rule(true));
  rules.add("LpNormalization", lp_normalization);
  rules.add("MeanVarianceNormalization", mean_variance_normalization, 9);
  rules.add("RMSNormalization", rms_normalization);
  rules.add("Softmax", softmax_rule(false));
}

}  // namespace hekla
