#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// Softmax, or its logarithm, along each row of its input, seen as a matrix.
class Softmax final : public Primitive {
 public:
  Softmax(std::int64_t rows, std::int64_t columns, bool logarithm)
      : rows_(rows), columns_(columns), logarithm_(logarithm) {}

  [[nodiscard]] std::int64_t columns() const { return columns_; }
  [[nodiscard]] bool is_logarithm() const { return logarithm_; }

  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation, std::span<const Tensor> inputs) const override;
  void encode(Encoder& encoder, const Operation& operation) const override;
  [[nodiscard]] std::vector<Seam> seams(const Operation& operation) const override;

 private:
  std::int64_t rows_;
  std::int64_t columns_;
  bool logarithm_;
};

/// Softmax over the elements that differ only in `axes`, or its logarithm.
Value softmax(Builder& b, const Value& x, const Shape& axes, bool logarithm = false);

}  // namespace hekla
