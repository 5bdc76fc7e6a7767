#pragma once

#include "backend/execution/prologue.hpp"
#include "ops/builder.hpp"

namespace hekla {

/// Numbered as in shaders/reduction.glsl.
enum class Reduction : std::uint8_t { sum, mean, product, minimum, maximum };

/// Reduces each row of its input, seen as a matrix, to one element.
class Reduce final : public PrologueTaker {
 public:
  Reduce(Reduction kind, Size rows, Size columns) : Reduce(kind, rows, columns, columns) {}
  /// A mean of partial sums has another divisor than their number.
  Reduce(Reduction kind, Size rows, Size columns, Size divisor)
      : kind_(kind), rows_(rows), columns_(columns), divisor_(divisor) {}

  [[nodiscard]] Reduction kind() const { return kind_; }
  [[nodiscard]] Size rows() const { return rows_; }
  [[nodiscard]] Size columns() const { return columns_; }

  [[nodiscard]] InputUse use_of(std::size_t input) const override;
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] Doubles doubles() const override { return Doubles::computed; }
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation, std::span<const Tensor> inputs) const override;
  void encode(Encoder& encoder, const Operation& operation) const override;
  [[nodiscard]] std::vector<SplitAxis> split_axes(const Operation& operation) const override;
  [[nodiscard]] std::shared_ptr<const Primitive> with_prologue(std::vector<Term> terms) const override;

 private:
  void encode_whole_rows(Encoder& encoder, const Operation& operation) const;
  /// Reduces the left and the right columns apart, and then the two results. False if that would take no fewer
  /// bindings.
  bool encode_half_rows(Encoder& encoder, const Operation& operation) const;

  Reduction kind_;
  Size rows_;
  Size columns_;
  Size divisor_;
  std::vector<Term> prologue_;
};

/// The reduced axes remain, with size 1.
Value reduce(Builder& b, Reduction kind, const Value& x, const Shape& axes);

/// The first or the last position of the minimum or the maximum along an axis, which remains with size 1.
Value position_of(Builder& b, Reduction extreme, const Value& x, std::int64_t axis, bool last = false);

}  // namespace hekla
