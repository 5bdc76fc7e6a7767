#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// Numbered as in shaders/softmax.comp.
enum class SoftmaxKind : std::uint8_t {
  plain,
  logarithm,
  /// A row that is all minus infinity gives zeros, and not NaN.
  masked,
};

/// Softmax along each row of its input, seen as a matrix.
class Softmax final : public Primitive {
 public:
  Softmax(Size rows, Size columns, SoftmaxKind kind) : rows_(rows), columns_(columns), kind_(kind) {}

  [[nodiscard]] Size columns() const { return columns_; }
  [[nodiscard]] SoftmaxKind kind() const { return kind_; }

  [[nodiscard]] InputUse use_of(std::size_t /*input*/) const override { return InputUse::exponentiated; }
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation, std::span<const Tensor> inputs) const override;
  void encode(Encoder& encoder, const Operation& operation) const override;
  [[nodiscard]] std::vector<SplitAxis> split_axes(const Operation& operation) const override;

 private:
  Size rows_;
  Size columns_;
  SoftmaxKind kind_;
};

/// Softmax over the elements that differ only in `axes`.
Value softmax(Builder& b, const Value& x, const Shape& axes, SoftmaxKind kind = SoftmaxKind::plain);

}  // namespace hekla
