#include "ops/reduce/reduce.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "backend/execution/split_axes.hpp"
#include "ops/gather/indexing.hpp"
#include "ops/reduce/split_rows.hpp"
#include "ops/regroup.hpp"
#include "ops/rows.hpp"

namespace hekla {
namespace {

template <class Scalar>
Eigen::Array<Scalar, Eigen::Dynamic, 1> reduce_rows(Reduction kind, const Scalar* x, std::int64_t rows,
                                                    std::int64_t columns) {
  const Eigen::Map<const Eigen::Array<Scalar, Eigen::Dynamic, Eigen::Dynamic>> transposed(x, columns, rows);
  Eigen::Array<Scalar, Eigen::Dynamic, 1> y(rows);
  for (std::int64_t index = 0; index < rows; ++index) {
    const auto row = transposed.col(index);
    switch (kind) {
      case Reduction::sum: y[index] = row.sum(); break;
      case Reduction::mean: y[index] = row.mean(); break;
      case Reduction::product: y[index] = row.prod(); break;
      case Reduction::minimum: y[index] = row.template minCoeff<Eigen::PropagateNaN>(); break;
      case Reduction::maximum: y[index] = row.template maxCoeff<Eigen::PropagateNaN>(); break;
    }
  }
  return y;
}

/// What ONNX gives for no elements at all.
double reduction_of_nothing(Reduction kind, DataType type) {
  if (kind == Reduction::sum) return 0;
  if (kind == Reduction::product) return 1;
  if (kind == Reduction::mean) return std::numeric_limits<double>::quiet_NaN();
  const bool greatest = kind == Reduction::minimum;
  if (is_float(type)) return (greatest ? 1 : -1) * std::numeric_limits<double>::infinity();
  if (!is_signed_integer(type)) return greatest ? -1 : 0;
  const double limit = std::ldexp(1, static_cast<int>(8 * size_of(type)) - 1);
  return greatest ? limit - 1 : -limit;
}

DataType partial_type(DataType type) { return glsl_type(type) == "int" ? DataType::int32 : type; }

/// Puts matrices in the order in which the first lies, if its rows are among each other there, as with channels last.
RowLayout order_by_memory(Values& matrices, Size rows, Size columns) {
  const RowLayout plain{.outer = rows, .length = columns};
  const auto axes = runs_by_axis(matrices[0], {rows, columns});
  if (!axes || axes->front().empty() || axes->back().empty()) return plain;
  const Run& groups = axes->front().back();
  const Run& inner = axes->back().back();
  const Size width = inner.stride == 1 ? inner.size : Size(1);
  if (!width.is_fixed() || width > RowLayout::most_width || groups.stride != width || columns == width) return plain;
  const RowLayout layout{rows / groups.size, columns / width, groups.size, width};
  Values ordered;
  for (const Value& x : matrices) {
    const auto own = regrouped(x, {layout.outer, layout.groups, layout.length, width}, {0, 2, 1, 3});
    if (!own) return plain;
    ordered.push_back(*own);
  }
  matrices = std::move(ordered);
  return layout;
}

}  // namespace

InputUse Reduce::use_of(std::size_t /*input*/) const {
  // As many as the taps of an interpolation, or the experts of a mixture.
  constexpr std::int64_t few = 64;
  if (kind_ == Reduction::minimum || kind_ == Reduction::maximum) return InputUse::moved;
  if (kind_ == Reduction::mean) return InputUse::averaged;
  return columns_ <= few ? InputUse::summed : InputUse::totalled;
}

std::string Reduce::describe() const {
  constexpr std::array names{"sum", "mean", "product", "minimum", "maximum"};
  return formatted("reduce {} {}x{}", names.at(static_cast<std::size_t>(kind_)), rows_, columns_);
}

std::vector<Tensor> Reduce::evaluate(const Operation& operation, std::span<const Tensor> inputs) const {
  const Value& y = operation.outputs[0];
  if (is_float(y.type))
    return {make_tensor(y.type, y.shape, reduce_rows(kind_, reals_of(inputs[0]).data(), rows_, columns_))};
  if (y.type == DataType::uint64) {
    const auto bits = reduce_rows(kind_, inputs[0].values<std::uint64_t>().data(), rows_, columns_);
    return {make_tensor(y.type, y.shape, Integers(bits.cast<std::int64_t>()))};
  }
  return {make_tensor(y.type, y.shape, reduce_rows(kind_, integers_of(inputs[0]).data(), rows_, columns_))};
}

std::vector<SplitAxis> Reduce::split_axes(const Operation& operation) const {
  return split_axes_between_rows(operation, rows_, [this](std::int64_t rows) {
    return std::make_shared<Reduce>(kind_, rows, columns_, divisor_);
  });
}

std::shared_ptr<const Primitive> Reduce::with_prologue(std::vector<Term> terms) const {
  const auto fused = std::make_shared<Reduce>(*this);
  fused->prologue_ = std::move(terms);
  return fused;
}

void Reduce::encode(Encoder& encoder, const Operation& operation) const {
  const Encoder::Mark start = encoder.mark();
  try {
    encode_whole_rows(encoder, operation);
  } catch (const TooManyBindings&) {
    encoder.go_back(start);
    if (!encode_half_rows(encoder, operation)) throw;
  }
}

bool Reduce::encode_half_rows(Encoder& encoder, const Operation& operation) const {
  const auto narrow = [this](Operation& part, std::int64_t first, std::int64_t count) {
    part.primitive = std::make_shared<Reduce>(kind_ == Reduction::mean ? Reduction::sum : kind_, rows_, count);
    return narrow_axis(part.inputs[0], columns_, 1, first, count);
  };
  const std::array between_columns{SplitAxis{.size = columns_, .inner = 0, .narrow = narrow}};
  std::optional<Halves> halves = best_split(encoder, {.inputs = operation.inputs}, between_columns);
  if (!halves) return false;
  const Value partials = encoder.scratch(partial_type(operation.inputs[0].type), {rows_, 2});
  for (std::int64_t index = 0; Operation& half : *halves) {
    half.outputs = {slice(partials, 1, index++, 1)};
    encode_in_parts(encoder, half);
  }
  Operation together = operation;
  together.primitive = std::make_shared<Reduce>(kind_, rows_, 2, divisor_);
  together.inputs = {partials};
  encode_in_parts(encoder, together);
  return true;
}

void Reduce::encode_whole_rows(Encoder& encoder, const Operation& operation) const {
  Values inputs = operation.inputs;
  const RowLayout layout = order_by_memory(inputs, rows_, columns_);
  const Value& x = inputs[0];
  const DataType type = prologue_.empty() ? x.type : prologue_.back().type;
  const auto kernel_for = [&](std::string_view file, bool last, const Sizes& extents, std::int64_t lanes) {
    Kernel kernel = encoder.kernel(file);
    kernel.define("KIND", static_cast<std::int64_t>(kind_ == Reduction::mean && !last ? Reduction::sum : kind_));
    kernel.pass("DIVISOR", divisor_);
    kernel.apply("prologue", {prologue_, Values(inputs.begin() + 1, inputs.end())}, type, extents, lanes);
    return kernel;
  };
  if (layout.is_plain()) {
    if (const RowGroups row_groups(encoder, x, rows_, columns_); row_groups.can_hold()) {
      Kernel kernel = kernel_for("reduce.comp", true, {rows_, columns_}, row_groups.lanes());
      kernel.result(operation, {rows_});
      row_groups.hold(kernel);
      row_groups.dispatch(encoder, std::move(kernel));
      return;
    }
  }
  const SplitRows split(encoder, x, layout);
  const bool last = split.pieces() == 1;
  Operation rest = operation;
  if (!last) rest.inputs = {encoder.scratch(partial_type(type), {rows_, split.pieces()})};
  Kernel kernel = kernel_for("reduce_split.comp", last, split.extents(), split.lanes());
  kernel.result(last ? operation : Operation{.outputs = {split.as_stored(rest.inputs[0])}}, split.partial_extents(),
                split.slots());
  split.dispatch(encoder, std::move(kernel), x, last ? "whole rows" : "pieces");
  if (!last) Reduce(kind_, rows_, split.pieces(), divisor_).encode_whole_rows(encoder, rest);
}

Value reduce(Builder& b, Reduction kind, const Value& x, const Shape& axes) {
  const Rows matrix(x, axes);
  if (matrix.columns == 1) return x;
  Sizes shape = matrix.ordered.shape;
  std::fill(shape.begin() + matrix.kept, shape.end(), 1);
  const Value y = matrix.columns == 0 ? b.filled(shape, reduction_of_nothing(kind, x.type), x.type)
                                      : b.emit(std::make_shared<Reduce>(kind, matrix.rows, matrix.columns),
                                               {matrix.ordered}, x.type, shape);
  return unpermute(y, matrix.order);
}

Value position_of(Builder& b, Reduction extreme, const Value& x, std::int64_t axis, bool last) {
  axis = x.axis(axis);
  if (x.shape[axis] == 0) fail("an empty axis has no extreme");
  Value found = b.equal(x, reduce(b, extreme, x, {axis}));
  if (is_float(x.type)) found = b.either(found, b.apply(Function::is_nan, {x}));
  const Value positions = positions_along(b, x, axis);
  const Value candidates = b.select(found, positions, b.number(last ? Size(0) : x.shape[axis] - 1, DataType::int32));
  return b.cast(reduce(b, last ? Reduction::maximum : Reduction::minimum, candidates, {axis}), DataType::int64);
}

}  // namespace hekla
