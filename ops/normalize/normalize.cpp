#include "ops/normalize/normalize.hpp"

#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "backend/execution/split_axes.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/rows.hpp"

namespace hekla {

std::string Normalize::describe() const {
  return formatted("normalize {}x{}{} epsilon {}", rows_, columns_, centred_ ? " centred" : "", epsilon_);
}

std::vector<Tensor> Normalize::evaluate(const Operation& operation, std::span<const Tensor> inputs) const {
  Reals x = reals_of(inputs[0]);
  for (std::int64_t index = 0; index < rows_; ++index) {
    auto row = x.segment(index * columns_, std::int64_t{columns_});
    if (centred_) row -= row.mean();
    row /= std::sqrt(row.square().mean() + epsilon_);
  }
  return {make_tensor(inputs[0].type(), operation.outputs[0].shape, x)};
}

std::vector<SplitAxis> Normalize::split_axes(const Operation& operation) const {
  return split_axes_between_rows(operation, rows_, [this](std::int64_t rows) {
    return std::make_shared<Normalize>(rows, columns_, centred_, epsilon_);
  });
}

void Normalize::encode(Encoder& encoder, const Operation& operation) const {
  const RowGroups row_groups(encoder, operation.inputs[0], rows_, columns_);
  Kernel kernel = encoder.kernel("normalize.comp");
  kernel.define_flag("CENTRED", centred_);
  kernel.pass_real("EPSILON", epsilon_);
  kernel.result(operation, {rows_, columns_}, row_groups.lanes());
  row_groups.hold(kernel);
  row_groups.dispatch(encoder, std::move(kernel));
}

Value normalize(Builder& b, const Value& x, const Shape& axes, bool centred, double epsilon) {
  require_float(x);
  if (x.type == DataType::float64) {
    const Value y = centred ? b.sub(x, reduce(b, Reduction::mean, x, axes)) : x;
    return b.div(y, b.sqrt(b.add(reduce(b, Reduction::mean, b.mul(y, y), axes), epsilon)));
  }
  const Rows matrix(x, axes);
  const auto primitive = std::make_shared<Normalize>(matrix.rows, matrix.columns, centred, epsilon);
  return unpermute(b.emit(primitive, {matrix.ordered}, x.type, matrix.ordered.shape), matrix.order);
}

}  // namespace hekla
