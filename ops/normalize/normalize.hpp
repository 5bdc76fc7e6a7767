#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// Scales each row of its input, seen as a matrix, to a mean square of one, after taking off its mean if `centred`.
class Normalize final : public Primitive {
 public:
  Normalize(Size rows, Size columns, bool centred, double epsilon)
      : rows_(rows), columns_(columns), centred_(centred), epsilon_(epsilon) {}

  [[nodiscard]] InputUse use_of(std::size_t /*input*/) const override { return InputUse::normalized; }
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation, std::span<const Tensor> inputs) const override;
  void encode(Encoder& encoder, const Operation& operation) const override;
  [[nodiscard]] std::vector<SplitAxis> split_axes(const Operation& operation) const override;

 private:
  Size rows_;
  Size columns_;
  bool centred_;
  double epsilon_;
};

Value normalize(Builder& b, const Value& x, const Shape& axes, bool centred, double epsilon);

}  // namespace hekla
