#include "ops/normalize/softmax.hpp"

#include <array>
#include <cmath>
#include <limits>

#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "backend/execution/split_axes.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/rows.hpp"

namespace hekla {

std::string Softmax::describe() const {
  constexpr std::array names{"softmax", "log softmax", "masked softmax"};
  return formatted("{} {}x{}", names.at(static_cast<std::size_t>(kind_)), rows_, columns_);
}

std::vector<Tensor> Softmax::evaluate(const Operation& operation, std::span<const Tensor> inputs) const {
  Reals x = reals_of(inputs[0]);
  for (std::int64_t index = 0; index < rows_; ++index) {
    auto row = x.segment(index * columns_, std::int64_t{columns_});
    if (kind_ == SoftmaxKind::masked && (row == -std::numeric_limits<double>::infinity()).all()) continue;
    row -= row.maxCoeff();
    row -= std::log(row.exp().sum());
  }
  if (kind_ != SoftmaxKind::logarithm) x = x.unaryExpr([](double power) { return std::exp(power); });
  return {make_tensor(inputs[0].type(), operation.outputs[0].shape, x)};
}

std::vector<SplitAxis> Softmax::split_axes(const Operation& operation) const {
  return split_axes_between_rows(
      operation, rows_, [this](std::int64_t rows) { return std::make_shared<Softmax>(rows, columns_, kind_); });
}

void Softmax::encode(Encoder& encoder, const Operation& operation) const {
  const RowGroups row_groups(encoder, operation.inputs[0], rows_, columns_);
  Kernel kernel = encoder.kernel("softmax.comp");
  kernel.define("KIND", static_cast<std::int64_t>(kind_));
  kernel.result(operation, {rows_, columns_}, row_groups.lanes());
  row_groups.hold(kernel);
  row_groups.dispatch(encoder, std::move(kernel));
}

Value softmax(Builder& b, const Value& x, const Shape& axes, SoftmaxKind kind) {
  require_float(x);
  if (x.type == DataType::float64) {
    const Value greatest = reduce(b, Reduction::maximum, x, axes);
    const Value shifted = b.sub(x, greatest);
    const Value weights = b.exp(shifted);
    const Value total = reduce(b, Reduction::sum, weights, axes);
    if (kind == SoftmaxKind::logarithm) return b.sub(shifted, b.log(total));
    Value y = b.div(weights, total);
    if (kind == SoftmaxKind::plain) return y;
    return b.select(b.equal(greatest, -std::numeric_limits<double>::infinity()), 0.0, y);
  }
  const Rows matrix(x, axes);
  const auto primitive = std::make_shared<Softmax>(matrix.rows, matrix.columns, kind);
  return unpermute(b.emit(primitive, {matrix.ordered}, x.type, matrix.ordered.shape), matrix.order);
}

}  // namespace hekla
