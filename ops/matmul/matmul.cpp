#include "ops/matmul/matmul.hpp"

#include "backend/base/formatted.hpp"
#include "backend/execution/split_axes.hpp"
#include "ops/matmul/variants.hpp"
#include "ops/reduce/reduce.hpp"

namespace hekla {
namespace {

/// The kernels accumulate floats and int32.
bool has_kernel(DataType type) { return is_float(type) || type == DataType::int32; }

void check_types(const Value& left, const Value& right) {
  if (left.type != right.type) fail("the types {} and {} differ", name_of(left.type), name_of(right.type));
}

Sizes batch_shape(const Value& x) { return {x.shape.begin(), x.shape.end() - 2}; }

Value with_batch(const Value& x, Sizes batch) {
  batch.insert(batch.end(), {x.size(-2), x.size(-1)});
  return broadcast(x, batch);
}

void check_shapes(const Value& left, const Value& right) {
  if (left.rank() == 0 || right.rank() == 0 || left.size(-1) != right.size(right.rank() == 1 ? 0 : -2)) {
    fail("the shapes {} and {} cannot be multiplied", to_string(left.shape), to_string(right.shape));
  }
}

Value emit_matmul(Builder& b, const Value& left, const Value& right, DataType type) {
  const Sizes batch = broadcast_shape(batch_shape(left), batch_shape(right));
  MatmulSize size{.batch = element_count(batch), .m = left.size(-2), .n = right.size(-1), .k = left.size(-1)};
  Sizes shape = batch;
  shape.insert(shape.end(), {size.m, size.n});
  if (size.k == 0) return b.filled(shape, 0, type);
  Value columns = move_axis(right, -1, -2);
  if (element_count(batch_shape(right)) == 1) {
    // One right matrix for all: the batch is only more rows.
    size.m *= std::exchange(size.batch, 1);
  } else {
    columns = with_batch(columns, batch);
  }
  return b.emit(std::make_shared<MatMul>(size), {with_batch(left, batch), columns}, type, shape);
}

Value emit_convolution(Builder& b, const Value& x, const Value& weights, const Convolution& convolution,
                       DataType type) {
  const std::int64_t groups = convolution.groups();
  if (groups < 1 || weights.size(0) % groups != 0 || x.size(1) % groups != 0 || weights.size(1) != x.size(1) / groups) {
    fail("weights of shape {} in {} groups do not fit an input of shape {}", to_string(weights.shape), groups,
         to_string(x.shape));
  }
  const Sizes shape = convolution.window().result_shape(x.size(0), weights.size(0));
  const Value y = x.count() == 0 ? b.filled(shape, 0, type)
                                 : b.emit(std::make_shared<Convolution>(convolution),
                                          {move_axis(x, 1, -1), move_axis(weights, 1, -1)}, type, shape);
  return move_axis(y, -1, 1);
}

}  // namespace

std::string MatMul::describe() const { return formatted("matmul {}x{}x{}x{}", size_.batch, size_.m, size_.n, size_.k); }

std::string Convolution::describe() const {
  return formatted("convolution {} groups {}{}", window_.describe(), groups_,
                   padding_ == 0 ? "" : formatted(" amid {}", padding_));
}

MatmulSize Convolution::size_of(const Operation& operation) const {
  const Value& weights = operation.inputs[1];
  return {.batch = groups_,
          .m = operation.inputs[0].size(0) * element_count(window_.output),
          .n = weights.size(0) / groups_,
          .k = weights.count(1, weights.rank())};
}

bool Convolution::has_narrow_groups(const Operation& operation) const {
  constexpr std::int64_t tile_side = 16;
  const std::int64_t filters = operation.inputs[1].size(0) / groups_;
  const std::int64_t channels = operation.inputs[1].size(-1);
  return groups_ > 1 && ((filters == 1 && channels == 1) ||
                         (filters < tile_side && channels < tile_side && has_short_lines(window_, channels)));
}

void MatMul::encode(Encoder& encoder, const Operation& operation) const {
  encode_best_variant({.encoder = encoder, .operation = operation, .size = size_});
}

void Convolution::encode(Encoder& encoder, const Operation& operation) const {
  encode_best_variant({.encoder = encoder,
                       .operation = operation,
                       .size = size_of(operation),
                       .window = &window_,
                       .narrow_groups = has_narrow_groups(operation),
                       .padding = padding_});
}

std::vector<SplitAxis> MatMul::split_axes(const Operation& /*operation*/) const {
  // Each operand is given the elements within one position of the axis, or 0 if it has no such axis.
  const auto along = [this](Size MatmulSize::* axis, std::int64_t left, std::int64_t right) {
    return [=, this](Operation& part, std::int64_t first, std::int64_t count) {
      MatmulSize size = size_;
      size.*axis = count;
      part.primitive = std::make_shared<MatMul>(size);
      return (left == 0 || narrow_axis(part.inputs[0], size_.*axis, left, first, count)) &&
             (right == 0 || narrow_axis(part.inputs[1], size_.*axis, right, first, count));
    };
  };
  const auto [batch, m, n, k] = size_;
  return {{batch, m * n, along(&MatmulSize::batch, m * k, n * k)},
          {m, n, along(&MatmulSize::m, k, 0)},
          {n, 1, along(&MatmulSize::n, 0, k)}};
}

std::vector<SplitAxis> Convolution::split_axes(const Operation& operation) const {
  std::vector<SplitAxis> split_axes = window_.split_axes(
      operation, [this](const Window& part) { return std::make_shared<Convolution>(part, groups_, padding_); });
  const auto filters = [](Operation& part, std::int64_t first, std::int64_t count) {
    part.inputs[1] = slice(part.inputs[1], 0, first, count);
    return true;
  };
  if (groups_ == 1) split_axes.push_back({operation.inputs[1].size(0), 1, filters});
  return split_axes;
}

Value matmul(Builder& b, const Value& left, const Value& right) {
  check_types(left, right);
  check_shapes(left, right);
  if (right.rank() == 1) return pick(matmul(b, left, unsqueeze(right, 1)), -1, 0);
  if (left.rank() == 1) return pick(matmul(b, unsqueeze(left, 0), right), -2, 0);
  if (!has_kernel(left.type)) {
    return pick(reduce(b, Reduction::sum, b.mul(unsqueeze(left, -1), unsqueeze(right, -3)), {-2}), -2, 0);
  }
  return emit_matmul(b, left, right, left.type);
}

Value byte_matmul(Builder& b, const Value& left, const Value& right) {
  check_shapes(left, right);
  return emit_matmul(b, left, right, DataType::int32);
}

Value convolve(Builder& b, const Value& x, const Value& weights, const Window& window, std::int64_t groups) {
  check_types(x, weights);
  if (!has_kernel(x.type))
    throw Error(formatted("a convolution of {} is not supported", name_of(x.type)), Cause::unsupported);
  return emit_convolution(b, x, weights, Convolution(window, groups), x.type);
}

Value byte_convolution(Builder& b, const Value& x, const Value& weights, const Window& window, std::int64_t padding) {
  return emit_convolution(b, x, weights, Convolution(window, 1, padding), DataType::int32);
}

}  // namespace hekla
