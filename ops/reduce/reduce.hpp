#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// Numbered as in shaders/reduce.comp.
enum class Reduction : std::uint8_t { sum, mean, product, minimum, maximum };

/// Reduces each row of its input, seen as a matrix, to one element.
class Reduce final : public Primitive {
 public:
  Reduce(Reduction kind, std::int64_t rows, std::int64_t columns) : kind_(kind), rows_(rows), columns_(columns) {}

  [[nodiscard]] Reduction kind() const { return kind_; }
  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] std::int64_t columns() const { return columns_; }

  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation, std::span<const Tensor> inputs) const override;
  void encode(Encoder& encoder, const Operation& operation) const override;
  [[nodiscard]] std::vector<Seam> seams(const Operation& operation) const override;

 private:
  Reduction kind_;
  std::int64_t rows_;
  std::int64_t columns_;
};

/// The reduced axes remain, with size 1.
Value reduce(Builder& b, Reduction kind, const Value& x, const Shape& axes);

/// The first or the last position of the minimum or the maximum along an axis, which remains with size 1.
Value position_of(Builder& b, Reduction extreme, const Value& x, std::int64_t axis, bool last = false);

}  // namespace hekla
