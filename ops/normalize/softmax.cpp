#include "ops/normalize/softmax.hpp"

#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "backend/execution/seams.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/rows.hpp"

namespace hekla {

std::string Softmax::describe() const {
  return formatted("{}softmax {}x{}", logarithm_ ? "log " : "", rows_, columns_);
}

std::vector<Tensor> Softmax::evaluate(const Operation& operation, std::span<const Tensor> inputs) const {
  Reals x = reals_of(inputs[0]);
  for (std::int64_t index = 0; index < rows_; ++index) {
    auto row = x.segment(index * columns_, columns_);
    row -= row.maxCoeff();
    row -= std::log(row.exp().sum());
  }
  if (!logarithm_) x = x.exp();
  return {make_tensor(inputs[0].type(), operation.outputs[0].shape, x)};
}

std::vector<Seam> Softmax::seams(const Operation& operation) const {
  return seams_between_rows(
      operation, rows_, [this](std::int64_t rows) { return std::make_shared<Softmax>(rows, columns_, logarithm_); });
}

void Softmax::encode(Encoder& encoder, const Operation& operation) const {
  const RowTeams teams(encoder, operation.inputs[0], rows_, columns_);
  Kernel kernel = encoder.kernel("softmax.comp");
  kernel.define_flag("LOGARITHM", logarithm_);
  kernel.result(operation, {rows_, columns_}, teams.lanes());
  teams.hold(kernel);
  teams.dispatch(encoder, std::move(kernel));
}

Value softmax(Builder& b, const Value& x, const Shape& axes, bool logarithm) {
  require_float(x);
  if (x.type == DataType::float64) {
    const Value shifted = b.sub(x, reduce(b, Reduction::maximum, x, axes));
    const Value weights = b.exp(shifted);
    const Value total = reduce(b, Reduction::sum, weights, axes);
    return logarithm ? b.sub(shifted, b.log(total)) : b.div(weights, total);
  }
  const Rows matrix(x, axes);
  const auto primitive = std::make_shared<Softmax>(matrix.rows, matrix.columns, logarithm);
  return unpermute(b.emit(primitive, {matrix.ordered}, x.type, matrix.ordered.shape), matrix.order);
}

}  // namespace hekla
