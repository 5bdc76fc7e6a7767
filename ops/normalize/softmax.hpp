#pragma once

#include "ops/normalize/row_scaling.hpp"

namespace hekla {

/// Numbered as in shaders/online_softmax.glsl.
enum class SoftmaxKind : std::uint8_t {
  plain,
  logarithm,
  /// A row that is all minus infinity gives zeros, and not NaN.
  masked,
};

/// Softmax along each row of its input.
class Softmax final : public RowScaling {
 public:
  Softmax(const RowLayout& layout, SoftmaxKind kind) : RowScaling(layout), kind_(kind) {}

  [[nodiscard]] SoftmaxKind kind() const { return kind_; }

  [[nodiscard]] InputUse use_of(std::size_t /*input*/) const override { return InputUse::exponentiated; }
  [[nodiscard]] std::string describe() const override;

 private:
  void scale(Reals& row) const override;
  [[nodiscard]] std::shared_ptr<const Primitive> with_layout(const RowLayout& layout) const override;
  [[nodiscard]] Kernel kernel(const Encoder& encoder, bool held) const override;

  SoftmaxKind kind_;
};

/// Softmax over the elements that differ only in `axes`.
Value softmax(Builder& b, const Value& x, const Shape& axes, SoftmaxKind kind = SoftmaxKind::plain);

}  // namespace hekla
