#include <algorithm>

#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "ops/elementwise/elementwise.hpp"
#include "ops/growth/tracker.hpp"

namespace hekla::growth {
namespace {

/// Writes its first input to the rows that end as many before the last as its second input says. The other rows keep
/// what their memory held, which the reference takes for zeros.
class Append final : public Primitive {
 public:
  Append(std::int64_t length, std::int64_t row) : length_(length), row_(row) {}

  [[nodiscard]] std::string describe() const override { return formatted("append to {}x{}", length_, row_); }
  [[nodiscard]] bool moves_elements() const override { return true; }

  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation,
                                             std::span<const Tensor> inputs) const override {
    const Value& y = operation.outputs[0];
    const auto size = static_cast<std::int64_t>(size_of(y.type));
    std::vector<std::byte> bytes(y.count() * size);
    std::ranges::copy(inputs[0].bytes(), bytes.begin() + (length_ - integers_of(inputs[1])[0]) * row_ * size);
    return {Tensor::of(y.type, y.shape, std::move(bytes))};
  }

  void encode(Encoder& encoder, const Operation& operation) const override {
    const Value& x = operation.inputs[0];
    const std::int64_t lanes = streaming_lanes(encoder, operation, row_);
    Kernel kernel = encoder.kernel("append.comp");
    kernel.read("source", x, {x.count()}, lanes);
    kernel.read("missing", operation.inputs[1], {1});
    kernel.result(operation, {operation.outputs[0].count()}, lanes);
    kernel.pass("LENGTH", length_);
    kernel.pass("ROW", row_);
    encoder.dispatch_items(std::move(kernel), x.count() / lanes);
  }

 private:
  std::int64_t length_;
  std::int64_t row_;
};

}  // namespace

Value append(Builder& b, const Value& rows, std::int64_t length, const Value& missing) {
  Shape shape = rows.shape;
  shape[0] += length;
  const auto primitive = std::make_shared<Append>(length, rows.count(1, rows.rank()));
  Value y = b.emit(primitive, {rows, missing}, rows.type, shape);
  b.program().slot(y.tensor).carried = true;
  return y;
}

}  // namespace hekla::growth
