#include "ops/quantize/bytes.hpp"

#include <algorithm>

#include "ops/matmul/matmul.hpp"
#include "ops/pool/pool.hpp"
#include "ops/regroup.hpp"

namespace hekla {
namespace {

// So many products of 255 by 255 fit an int32.
constexpr std::int64_t longest_sum = 32768;

bool is_byte(DataType type) { return type == DataType::int8 || type == DataType::uint8; }

bool is_single(const std::optional<Value>& parameter) { return !parameter || always_equal(parameter->count(), 1); }

/// With each parameter only once along the axes that it repeats on.
Quantized compact(Quantized x) {
  for (std::optional<Value>* const parameter : {&x.zero_points, &x.scales}) {
    if (*parameter) *parameter = unbroadcast(broadcast(**parameter, x.codes.shape));
  }
  return x;
}

/// Whether it is bytes whose parameters stay the same from the axis `first` up to `last`, and so can leave a sum.
bool can_sum(const Quantized& x, std::int64_t first, std::int64_t last) {
  const auto stays = [&](const std::optional<Value>& parameter) {
    return !parameter || always_equal(parameter->count(first, last), 1);
  };
  return is_byte(x.codes.type) && stays(x.zero_points) && stays(x.scales) && x.codes.count() != 0 &&
         x.codes.count(first, last).upper_bound() <= longest_sum;
}

Value as_int8(Builder& b, const Value& codes) {
  if (codes.type == DataType::int8) return codes;
  return b.cast(b.apply(Function::bit_xor, {codes, static_cast<double>(excess_of(codes.type))}), DataType::int8);
}

/// The zero points of the codes less their excess, as int32. Nothing if all are known to be 0.
std::optional<Value> offset_of(Builder& b, const Quantized& x) {
  const auto excess = static_cast<double>(excess_of(x.codes.type));
  const Value zero = x.zero_points.value_or(b.filled({}, 0, x.codes.type));
  if (b.program().is_known(zero) && std::ranges::all_of(b.reals(zero), [&](double own) { return own == excess; }))
    return std::nullopt;
  return b.sub(b.cast(zero, DataType::int32), excess);
}

/// The operands of a product over `k` terms.
struct Factors {
  Quantized left;
  Quantized right;
  Size k;
  /// The sum over k of each operand's signed bytes, which broadcasts to the result. So do the parameters.
  std::function<Value()> left_sums;
  std::function<Value()> right_sums;
};

// The sum of (a - p)(w - q) is that of aw, less p times that of w, less q times that of (a - p).
Value centred_and_scaled(Builder& b, Value sums, const Factors& factors) {
  const std::optional<Value> p = offset_of(b, factors.left);
  if (p) sums = b.sub(sums, b.mul(*p, factors.right_sums()));
  if (const std::optional<Value> q = offset_of(b, factors.right)) {
    const Value rows =
        p ? b.sub(factors.left_sums(), b.mul(*p, b.number(factors.k, DataType::int32))) : factors.left_sums();
    sums = b.sub(sums, b.mul(*q, rows));
  }
  if (!factors.left.scales || !factors.right.scales) return sums;
  return b.mul(b.cast(sums, DataType::float32), b.mul(*factors.left.scales, *factors.right.scales));
}

Value ones(Builder& b, const Sizes& shape) { return b.filled(shape, 1, DataType::int8); }

/// Images with their padding around them, which the window then lacks.
Value with_border(Builder& b, const Value& x, const Value& filler, Window& window) {
  Sizes before(2, 0);
  Sizes after(2, 0);
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    window.input[axis] += window.before[axis] + window.after[axis];
    before.emplace_back(std::exchange(window.before[axis], 0));
    after.emplace_back(std::exchange(window.after[axis], 0));
  }
  return b.pad(x, before, after, filler);
}

/// What `x` was dequantized from, with its shape.
std::optional<Quantized> codes_behind(Builder& b, const Value& x) {
  const auto found = b.lowering().dequantized.find(x.tensor);
  if (found == b.lowering().dequantized.end() || x.type != DataType::float32) return std::nullopt;
  Quantized seen = found->second;
  const auto follow = [&](Value& source) {
    const std::optional<Value> view = seen_through(x, source);
    if (view) source = *view;
    return view && always_equal(view->shape, x.shape);
  };
  const bool followed =
      follow(seen.codes) && (!seen.zero_points || follow(*seen.zero_points)) && (!seen.scales || follow(*seen.scales));
  return followed ? std::optional(seen) : std::nullopt;
}

}  // namespace

std::optional<Value> multiply_codes(Builder& b, const Quantized& left, const Quantized& right) {
  const std::int64_t left_rank = left.codes.rank();
  const std::int64_t right_rank = right.codes.rank();
  if (left_rank < 2 || right_rank < 2) return std::nullopt;
  Factors factors{.left = compact(left), .right = compact(right), .k = left.codes.size(-1)};
  if (!can_sum(factors.left, left_rank - 1, left_rank) || !can_sum(factors.right, right_rank - 2, right_rank - 1))
    return std::nullopt;
  const Value columns = as_int8(b, right.codes);
  factors.left_sums = [&] { return byte_matmul(b, left.codes, ones(b, {factors.k, 1})); };
  factors.right_sums = [&] { return byte_matmul(b, ones(b, {1, factors.k}), columns); };
  return centred_and_scaled(b, byte_matmul(b, left.codes, columns), factors);
}

std::optional<Value> convolve_codes(Builder& b, const Quantized& x, const Quantized& weights, const Window& window,
                                    std::int64_t groups) {
  const std::int64_t rank = weights.codes.rank();
  Factors factors{.left = compact(x), .right = compact(weights), .k = weights.codes.count(1, rank)};
  if (groups != 1 || !can_sum(factors.left, 1, 2) || !is_single(factors.left.zero_points) ||
      !is_single(factors.left.scales) || !can_sum(factors.right, 1, rank))
    return std::nullopt;

  // Padding stands for the zero point. Kernels take a known one, but not where few channels are unfolded first.
  constexpr std::int64_t word_bytes = 16;
  const Value zero = factors.left.zero_points.value_or(b.filled({}, 0, x.codes.type));
  const std::optional<double> known = b.known_number(zero);
  const bool bordered = !known || (*known != 0 && x.codes.size(1) < word_bytes);
  Window own = window;
  const Value images = bordered ? with_border(b, x.codes, b.reshape(zero, {}), own) : x.codes;
  const auto padding = static_cast<std::int64_t>(bordered ? 0 : known.value_or(0));

  const Value filters = as_int8(b, weights.codes);
  const Value sums = byte_convolution(b, images, filters, own, padding);
  const auto along_filters = [&](const Value& list) { return along_axis(b.reshape(list, {list.count()}), sums, 1); };
  for (std::optional<Value>* const parameter : {&factors.right.zero_points, &factors.right.scales}) {
    if (*parameter) *parameter = move_axis(**parameter, 0, 1);
  }
  factors.left_sums = [&] { return byte_convolution(b, images, ones(b, slice(filters, 0, 0, 1).shape), own, padding); };
  factors.right_sums = [&] {
    return along_filters(byte_matmul(b, b.reshape(filters, {filters.size(0), factors.k}), ones(b, {factors.k, 1})));
  };
  return centred_and_scaled(b, sums, factors);
}

void note_dequantized(Builder& b, const Value& y, const Quantized& source) {
  const Shape order = memory_order(y);
  if (!is_byte(source.codes.type) || !b.program().is_whole(permute(y, order))) return;
  const auto stored = [&](const std::optional<Value>& x) {
    return x ? std::optional(permute(broadcast(*x, y.shape), order)) : x;
  };
  b.lowering().dequantized[y.tensor] = {permute(source.codes, order), stored(source.zero_points),
                                        stored(source.scales)};
}

Value matmul_through_codes(Builder& b, const Value& left, const Value& right) {
  const std::optional<Quantized> rows = codes_behind(b, left);
  const std::optional<Quantized> columns = rows ? codes_behind(b, right) : std::nullopt;
  const std::optional<Value> y = rows && columns ? multiply_codes(b, *rows, *columns) : std::nullopt;
  return y ? *y : matmul(b, left, right);
}

Value convolve_through_codes(Builder& b, const Value& x, const Value& weights, const Window& window,
                             std::int64_t groups) {
  const std::optional<Quantized> images = codes_behind(b, x);
  const std::optional<Quantized> filters = images ? codes_behind(b, weights) : std::nullopt;
  const std::optional<Value> y =
      images && filters ? convolve_codes(b, *images, *filters, window, groups) : std::nullopt;
  return y ? *y : convolve(b, x, weights, window, groups);
}

Value max_pool_through_codes(Builder& b, const Value& x, const Window& window) {
  const std::optional<Quantized> behind = codes_behind(b, x);
  const auto [codes, zero_point, scale] = behind ? compact(*behind) : Quantized();
  const bool ordered = scale && is_single(scale) && is_single(zero_point) && b.known_number(*scale).value_or(0) > 0;
  if (!ordered) return pool(b, Pooling::maximum, x, window);
  Value steps = b.cast(pool(b, Pooling::maximum, codes, window), DataType::int32);
  if (zero_point) steps = b.sub(steps, b.cast(*zero_point, DataType::int32));
  return b.mul(b.cast(steps, DataType::float32), *scale);
}

}  // namespace hekla
