#include "ops/normalize/softmax.hpp"

#include <array>
#include <cmath>
#include <limits>

#include "backend/base/formatted.hpp"
#include "ops/reduce/reduce.hpp"

namespace hekla {

std::string Softmax::describe() const {
  constexpr std::array names{"softmax", "log softmax", "masked softmax"};
  return formatted("{} {}", names.at(static_cast<std::size_t>(kind_)), layout().describe());
}

void Softmax::scale(Reals& row) const {
  if (kind_ != SoftmaxKind::masked || !(row == -std::numeric_limits<double>::infinity()).all()) {
    row -= row.maxCoeff();
    row -= std::log(row.exp().sum());
  }
  if (kind_ != SoftmaxKind::logarithm) row = row.unaryExpr([](double power) { return std::exp(power); });
}

std::shared_ptr<const Primitive> Softmax::with_layout(const RowLayout& layout) const {
  return std::make_shared<Softmax>(layout, kind_);
}

Kernel Softmax::kernel(const Encoder& encoder, bool held) const {
  Kernel kernel = encoder.kernel(held ? "softmax.comp" : "scale_split.comp");
  kernel.define_flag("SOFTMAX", true);
  kernel.define("KIND", static_cast<std::int64_t>(kind_));
  return kernel;
}

Value softmax(Builder& b, const Value& x, const Shape& axes, SoftmaxKind kind) {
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
  return scale_rows(b, x, axes, [&](const RowLayout& layout) { return std::make_shared<Softmax>(layout, kind); });
}

}  // namespace hekla
