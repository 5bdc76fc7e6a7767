#include "ops/normalize/softmax.hpp"

#include "backend/execution/host_tensor.hpp"
#include "ops/rows.hpp"

namespace hekla {
namespace {

class Softmax final : public Primitive {
 public:
  Softmax(std::int64_t rows, std::int64_t columns, bool logarithm)
      : rows_(rows), columns_(columns), logarithm_(logarithm) {}

  [[nodiscard]] std::string describe() const override {
    return std::format("{}softmax {}x{}", logarithm_ ? "log " : "", rows_, columns_);
  }

  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation,
                                             std::span<const Tensor> inputs) const override {
    Reals x = reals_of(inputs[0]);
    for (std::int64_t index = 0; index < rows_; ++index) {
      auto row = x.segment(index * columns_, columns_);
      row -= row.maxCoeff();
      row -= std::log(row.exp().sum());
    }
    if (!logarithm_) x = x.exp();
    return {make_tensor(inputs[0].type(), operation.outputs[0].shape, x)};
  }

  void encode(Encoder& encoder, const Operation& operation) const override {
    const RowTeams teams(encoder, operation.inputs[0], rows_, columns_);
    Kernel kernel = encoder.kernel("softmax.comp");
    kernel.define_flag("LOGARITHM", logarithm_);
    kernel.result(operation, {rows_, columns_}, teams.lanes());
    teams.dispatch(encoder, std::move(kernel));
  }

 private:
  std::int64_t rows_;
  std::int64_t columns_;
  bool logarithm_;
};

}  // namespace

Value softmax(Builder& b, const Value& x, const Shape& axes, bool logarithm) {
  require_float(x);
  const Rows matrix(x, axes);
  const auto primitive = std::make_shared<Softmax>(matrix.rows, matrix.columns, logarithm);
  return unpermute(b.emit(primitive, {matrix.ordered}, x.type, matrix.ordered.shape), matrix.order);
}

}  // namespace hekla
