#include "ops/normalize/normalize.hpp"

#include "backend/base/formatted.hpp"
#include "ops/reduce/reduce.hpp"

namespace hekla {

std::string Normalize::describe() const {
  return formatted("normalize {}{} epsilon {}", layout().describe(), centred_ ? " centred" : "", epsilon_);
}

void Normalize::scale(Reals& row) const {
  if (centred_) row -= row.mean();
  row /= std::sqrt(row.square().mean() + epsilon_);
}

std::shared_ptr<const Primitive> Normalize::with_layout(const RowLayout& layout) const {
  return std::make_shared<Normalize>(layout, centred_, epsilon_);
}

Kernel Normalize::kernel(const Encoder& encoder, bool held) const {
  Kernel kernel = encoder.kernel(held ? "normalize.comp" : "scale_split.comp");
  kernel.define_flag("SOFTMAX", false);
  kernel.define_flag("CENTRED", centred_);
  kernel.pass_real("EPSILON", epsilon_);
  return kernel;
}

Value normalize(Builder& b, const Value& x, const Shape& axes, bool centred, double epsilon) {
  if (x.type == DataType::float64) {
    const Value y = centred ? b.sub(x, reduce(b, Reduction::mean, x, axes)) : x;
    return b.div(y, b.sqrt(b.add(reduce(b, Reduction::mean, b.mul(y, y), axes), epsilon)));
  }
  return scale_rows(b, x, axes,
                    [&](const RowLayout& layout) { return std::make_shared<Normalize>(layout, centred, epsilon); });
}

}  // namespace hekla
