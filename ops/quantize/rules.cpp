#include "ops/rules.hpp"

#include <algorithm>
#include <array>

#include "backend/base/arithmetic.hpp"
#include "ops/builtin.hpp"
#include "ops/matmul/matmul.hpp"
#include "ops/quantize/affine.hpp"
#include "ops/quantize/bytes.hpp"
#include "ops/quantize/minifloats.hpp"
#include "ops/quantize/range.hpp"

namespace hekla {
namespace {

using ZeroPoint = std::optional<Value>;

/// Shapes a scale or a zero point so that it broadcasts to the tensor that it belongs to.
using Spread = std::function<Value(const Value&)>;

Value as_float(Builder& b, const Value& x) { return b.cast(decode_minifloats(b, x), DataType::float32); }

Value scalar(Builder& b, const Value& parameter) {
  if (parameter.count() != 1) fail("one scale or zero point is expected, not {}", to_string(parameter.shape));
  return b.reshape(parameter, {});
}

/// For a parameter of the whole of `x`, or of each position along an axis.
Value whole_or_along(Builder& b, const Value& parameter, const Value& x, std::int64_t axis) {
  if (parameter.count() == 1) return scalar(b, parameter);
  if (parameter.shape != Sizes{x.size(axis)}) {
    fail("a scale or zero point of shape {} does not fit axis {} of {}", to_string(parameter.shape), axis,
         to_string(x.shape));
  }
  Sizes shape(x.shape.size(), 1);
  shape[x.axis(axis)] = x.size(axis);
  return b.reshape(parameter, shape);
}

/// Gives a parameter of each block an axis after `axis`, along which it repeats for the block's elements.
Value within_blocks(const Value& parameter, const Value& x, std::int64_t axis, std::int64_t block) {
  axis = x.axis(axis);
  if (x.size(axis) < block) block = std::max<std::int64_t>(x.size(axis), 1);
  Sizes shape = x.shape;
  shape[axis] = divide_up(x.size(axis), block);
  if (parameter.shape != shape) {
    fail("blocks of {} need a scale and zero point of shape {}, not {}", block, to_string(shape),
         to_string(parameter.shape));
  }
  shape.insert(shape.begin() + axis + 1, block);
  return broadcast(unsqueeze(parameter, axis + 1), shape);
}

Value along_blocks(Builder& b, const Value& parameter, const Value& x, std::int64_t axis, std::int64_t block) {
  axis = x.axis(axis);
  const Value repeated = within_blocks(parameter, x, axis, block);
  Sizes shape = x.shape;
  shape[axis] = repeated.count(axis, axis + 2);
  return slice(b.reshape(repeated, shape), axis, 0, x.size(axis));
}

/// As the attributes of QuantizeLinear and DequantizeLinear say.
Value by_attributes(Builder& b, const Call& call, const Value& parameter) {
  const std::int64_t axis = call.integer("axis", 1);
  const std::int64_t block = call.integer("block_size", 0);
  if (block < 0) fail("block_size cannot be {}", block);
  return block == 0 || parameter.count() == 1 ? whole_or_along(b, parameter, call.input(0), axis)
                                              : along_blocks(b, parameter, call.input(0), axis, block);
}

/// An attribute that names a type, or is zero.
DataType type_or(const Call& call, std::string_view name, DataType otherwise) {
  return call.integer(name, 0) == 0 ? otherwise : call.type(name);
}

bool is_short_code(DataType type) {
  return !is_float(type) && type != DataType::boolean && type != DataType::float8_e8m0fnu && bits_of(type) <= 16;
}

void check_quantized(const Value& x, const ZeroPoint& zero) {
  if (!is_short_code(x.type) && x.type != DataType::int32) fail("{} is not a quantized type", name_of(x.type));
  if (zero && zero->type != x.type) fail("{} cannot have a zero point of {}", name_of(x.type), name_of(zero->type));
}

/// Whether `x` is a weight whose widened form the device should not have to hold.
bool stays_quantized(Builder& b, const Value& x) {
  const Slot& slot = b.program().slot(x.tensor);
  return slot.is_folded() && bits_of(x.type) <= 8 && x.count() > small_constant;
}

/// Whether it gets a weight format. A part of a weight does not, since it may be another part in the next plan.
bool is_worth_packing(Builder& b, const AffineWeight& weight) {
  const auto is_known = [&](const std::optional<Value>& x) { return !x || b.program().slot(x->tensor).is_folded(); };
  return stays_quantized(b, weight.codes) && weight.codes.count() == b.program().slot(weight.codes.tensor).count &&
         is_known(weight.scales) && is_known(weight.zero_points) &&
         (!weight.scales || bits_of(weight.scales->type) <= 32);
}

/// Packs a weight whose parameters broadcast to it. The axes along which they vary go outermost.
std::optional<Value> pack_along_axes(Builder& b, AffineWeight weight, DataType type) {
  const Shape shape = weight.codes.shape;
  const std::array parameters{&weight.scales, &weight.zero_points};
  Shape order = memory_order(weight.codes);
  std::ranges::stable_partition(order, [&](std::int64_t axis) {
    return std::ranges::any_of(
        parameters, [&](const std::optional<Value>* x) { return *x && broadcast(**x, shape).strides[axis] != 0; });
  });
  weight.codes = permute(weight.codes, order);
  for (std::optional<Value>* const x : parameters) {
    if (*x) *x = permute(broadcast(**x, shape), order);
  }
  const std::optional<Value> y = pack_affine(b, weight, type, weight.codes.shape);
  return y ? std::optional(unpermute(*y, order)) : y;
}

/// Packs a weight with parameters for each `block` along `axis`, which goes innermost. A short last block is filled up.
std::optional<Value> pack_along_blocks(Builder& b, AffineWeight weight, DataType type, std::int64_t axis,
                                       std::int64_t block) {
  const Value x = weight.codes;
  axis = x.axis(axis);
  for (std::optional<Value>* const parameter : {&weight.scales, &weight.zero_points}) {
    if (*parameter) *parameter = move_axis(move_axis(within_blocks(**parameter, x, axis, block), axis, -1), axis, -1);
  }
  Shape after(x.shape.size(), 0);
  after[axis] = round_up<std::int64_t>(x.size(axis), std::min<std::int64_t>(block, x.size(axis))) - x.size(axis);
  weight.codes = move_axis(b.pad(x, Shape(x.shape.size(), 0), after, b.filled({}, 0, x.type)), axis, -1);
  const std::optional<Value> y = pack_affine(b, weight, type, weight.codes.shape);
  return y ? std::optional(slice(move_axis(*y, -1, axis), axis, 0, x.size(axis))) : y;
}

/// The distance of each element from its zero point, as int32, or as float32 for minifloats.
Value centred(Builder& b, const Value& x, const ZeroPoint& zero, const Spread& spread) {
  check_quantized(x, zero);
  const auto widen = [&](const Value& y) { return is_minifloat(y.type) ? as_float(b, y) : b.cast(y, DataType::int32); };
  const Value whole = widen(x);
  if (stays_quantized(b, x)) b.program().slot(whole.tensor).residence = Residence::arena;
  return zero ? b.sub(whole, broadcast(widen(spread(*zero)), x.shape)) : whole;
}

Quantized with_zero_points(const Value& x, const ZeroPoint& zero, const Spread& spread) {
  check_quantized(x, zero);
  return {.codes = x, .zero_points = zero ? std::optional(spread(*zero)) : zero};
}

/// Like `centred`, for an operand of an integer matmul or convolution, which decodes a weight as it reads it.
Value centred_operand(Builder& b, const Value& x, const ZeroPoint& zero, const Spread& spread) {
  check_quantized(x, zero);
  std::optional<Value> packed;
  if (!is_minifloat(x.type) && is_worth_packing(b, {.codes = x, .zero_points = zero})) {
    packed =
        pack_along_axes(b, {.codes = x, .zero_points = zero ? std::optional(spread(*zero)) : zero}, DataType::int32);
  }
  return packed ? *packed : centred(b, x, zero, spread);
}

/// The result of a DequantizeLinear in a weight format, if it is a weight that has one.
std::optional<Value> packed_weight(Builder& b, const Call& call, DataType type) {
  const Value scales = decode_minifloats(b, call.input(1));
  AffineWeight weight{.codes = call.input(0), .scales = scales, .zero_points = call.optional_input(2)};
  if (!is_worth_packing(b, weight) || !is_float(scales.type) || bits_of(type) > 32) return std::nullopt;
  check_quantized(weight.codes, weight.zero_points);
  if (is_minifloat(weight.codes.type) && weight.zero_points) {
    if (std::ranges::count(b.reals(*weight.zero_points), 0.0) != weight.zero_points->count()) return std::nullopt;
    weight.zero_points.reset();
  }
  if (const std::int64_t block = call.integer("block_size", 0); block > 0 && call.input(1).count() > 1) {
    if (weight.zero_points && weight.zero_points->count() == 1) {
      weight.zero_points = broadcast(scalar(b, *weight.zero_points), call.input(1).shape);
    }
    return pack_along_blocks(b, weight, type, call.integer("axis", 1), block);
  }
  weight.scales = by_attributes(b, call, scales);
  if (weight.zero_points) weight.zero_points = by_attributes(b, call, *weight.zero_points);
  return pack_along_axes(b, weight, type);
}

/// Rounds a number of steps from the zero point, and saturates it to the zero point's type.
Value quantized(Builder& b, const Call& call, const Value& steps, const Value& zero) {
  if (!is_short_code(zero.type)) fail("quantizing to {} is not supported", name_of(zero.type));
  if (is_minifloat(zero.type)) return encode_minifloats(b, call, b.add(steps, as_float(b, zero)), zero.type);
  return b.quantize(steps, zero);
}

Value quantize_linear(Builder& b, const Call& call) {
  const Value& scale = call.input(1);
  const ZeroPoint given = call.optional_input(2);
  const DataType type = type_or(call, "output_dtype", given ? given->type : DataType::uint8);
  if (given && given->type != type) fail("{} cannot have a zero point of {}", name_of(type), name_of(given->type));
  const DataType precision = type_or(call, "precision", is_float(scale.type) ? scale.type : DataType::float32);
  if (!is_float(precision)) fail("the precision cannot be {}", name_of(precision));
  // Kernels compute in fp32, so only a cast rounds to a lower precision.
  const auto rounded = [&](const Value& x) { return as_float(b, b.cast(decode_minifloats(b, x), precision)); };
  const Value steps = rounded(b.div(rounded(call.input(0)), by_attributes(b, call, rounded(scale))));
  return quantized(b, call, steps, given ? by_attributes(b, call, *given) : b.filled({}, 0, type));
}

Value dequantize_linear(Builder& b, const Call& call) {
  const DataType type = type_or(call, "output_dtype", call.input(1).type);
  if (!is_float(type)) fail("the result cannot be {}", name_of(type));
  const Spread spread = [&](const Value& parameter) { return by_attributes(b, call, parameter); };
  const ZeroPoint zero = call.optional_input(2);
  std::optional<Value> y = packed_weight(b, call, type);
  if (!y) {
    const Value steps = as_float(b, centred(b, call.input(0), zero, spread));
    y = b.cast(b.mul(steps, spread(as_float(b, call.input(1)))), type);
  }
  // Halves would round each element before it is multiplied.
  if (type == DataType::float32 && call.integer("block_size", 0) == 0) {
    Quantized source = with_zero_points(call.input(0), zero, spread);
    source.scales = spread(as_float(b, call.input(1)));
    note_dequantized(b, *y, source);
  }
  return *y;
}

Values dynamic_quantize_linear(Builder& b, const Call& call) {
  const Value x = as_float(b, call.input(0));
  const Value range = range_with_zero(b, x);
  const Value low = pick(range, 0, 0);
  const Value high = pick(range, 0, 1);
  // Each output works these out for itself, so that none waits for another.
  const auto scale = [&] { return b.div(b.sub(high, low), 255.0); };
  const auto zero = [&] { return quantized(b, call, b.div(b.neg(low), scale()), b.filled({}, 0, DataType::uint8)); };
  return {quantized(b, call, b.div(x, scale()), zero()), scale(), zero()};
}

/// For a parameter of the whole of a matmul's operand, or of each row (axis -2) or column (axis -1).
Value along_matrix(Builder& b, const Value& parameter, const Value& x, std::int64_t axis) {
  if (parameter.count() == 1 || x.rank() < 2) return scalar(b, parameter);
  if (parameter.rank() == 1) return whole_or_along(b, parameter, x, axis);
  Sizes shape = x.shape;
  shape[x.axis(axis == -1 ? -2 : -1)] = 1;
  return broadcast(parameter, shape);
}

Value integer_matmul(Builder& b, const Value& left, const ZeroPoint& left_zero, const Value& right,
                     const ZeroPoint& right_zero) {
  const Spread per_row = [&](const Value& zero) { return along_matrix(b, zero, left, -2); };
  const Spread per_column = [&](const Value& zero) { return along_matrix(b, zero, right, -1); };
  const std::optional<Value> sums =
      multiply_codes(b, with_zero_points(left, left_zero, per_row), with_zero_points(right, right_zero, per_column));
  if (sums) return *sums;
  const Value rows = centred_operand(b, left, left_zero, per_row);
  const Value columns = centred_operand(b, right, right_zero, per_column);
  return rows.type == columns.type ? matmul(b, rows, columns) : matmul(b, as_float(b, rows), as_float(b, columns));
}

Value integer_convolution(Builder& b, const Call& call, const ZeroPoint& x_zero, const Value& weights,
                          const ZeroPoint& weights_zero) {
  if (weights.rank() < 3) fail("weights of shape {} have no taps", to_string(weights.shape));
  const Value& x = call.input(0);
  const Window window = window_of(call, x, {weights.shape.begin() + 2, weights.shape.end()});
  const Spread per_filter = [&](const Value& zero) { return whole_or_along(b, zero, weights, 0); };
  const Spread single = [&](const Value& zero) { return scalar(b, zero); };
  const std::int64_t groups = call.integer("group", 1);
  const std::optional<Value> sums = convolve_codes(b, with_zero_points(x, x_zero, single),
                                                   with_zero_points(weights, weights_zero, per_filter), window, groups);
  if (sums) return *sums;
  // Centring comes first, so that padding stands for the zero point.
  return convolve(b, centred(b, x, x_zero, single), centred_operand(b, weights, weights_zero, per_filter), window,
                  groups);
}

/// Takes the sums of a QLinear operator to the scale and zero point of its output.
Value requantized(Builder& b, const Call& call, const Value& sums, const Value& left_scale, const Value& right_scale) {
  const Value factor =
      b.div(b.mul(as_float(b, left_scale), as_float(b, right_scale)), as_float(b, scalar(b, call.input(6))));
  return quantized(b, call, b.mul(as_float(b, sums), factor), scalar(b, call.input(7)));
}

Value quantized_matmul(Builder& b, const Call& call) {
  const Value& left = call.input(0);
  const Value& right = call.input(3);
  const Value sums = integer_matmul(b, left, call.input(2), right, call.input(5));
  Value left_scale = along_matrix(b, call.input(1), left, -2);
  Value right_scale = along_matrix(b, call.input(4), right, -1);
  // The product with a vector lacks that vector's axis.
  if (right.rank() == 1 && left_scale.rank() > 0) left_scale = pick(left_scale, -1, 0);
  if (left.rank() == 1 && right_scale.rank() > 0) right_scale = pick(right_scale, -2, 0);
  return requantized(b, call, sums, left_scale, right_scale);
}

Value quantized_convolution(Builder& b, const Call& call) {
  Value sums = integer_convolution(b, call, call.input(2), call.input(3), call.input(5));
  if (const std::optional<Value> bias = call.optional_input(8)) sums = b.add(sums, along_axis(*bias, sums, 1));
  return requantized(b, call, sums, scalar(b, call.input(1)), whole_or_along(b, call.input(4), sums, 1));
}

Value conv_integer(Builder& b, const Call& call) {
  return integer_convolution(b, call, call.optional_input(2), call.input(1), call.optional_input(3));
}

Value matmul_integer(Builder& b, const Call& call) {
  return integer_matmul(b, call.input(0), call.optional_input(2), call.input(1), call.optional_input(3));
}

}  // namespace

void add_quantize_rules(Rules& rules) {
  rules.add("ConvInteger", conv_integer, 10);
  rules.add("DequantizeLinear", dequantize_linear, 10).checks(element_type("output_dtype"));
  rules.add("DynamicQuantizeLinear", dynamic_quantize_linear, 11);
  rules.add("MatMulInteger", matmul_integer, 10);
  rules.add("QLinearConv", quantized_convolution, 10);
  rules.add("QLinearMatMul", quantized_matmul, 10);
  rules.add("QuantizeLinear", quantize_linear, 10).checks(element_type("output_dtype"), element_type("precision"));
}

}  // namespace hekla
