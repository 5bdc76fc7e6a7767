#pragma once

#include "ops/normalize/row_scaling.hpp"

namespace hekla {

/// Scales each row of its input to a mean square of one, after taking off its mean if `centred`.
class Normalize final : public RowScaling {
 public:
  Normalize(const RowLayout& layout, bool centred, double epsilon)
      : RowScaling(layout), centred_(centred), epsilon_(epsilon) {}

  [[nodiscard]] bool is_centred() const { return centred_; }
  [[nodiscard]] double epsilon() const { return epsilon_; }

  [[nodiscard]] InputUse use_of(std::size_t /*input*/) const override { return InputUse::normalized; }
  [[nodiscard]] std::string describe() const override;

 private:
  void scale(Reals& row) const override;
  [[nodiscard]] std::shared_ptr<const Primitive> with_layout(const RowLayout& layout) const override;
  [[nodiscard]] Kernel kernel(const Encoder& encoder, bool held) const override;

  bool centred_;
  double epsilon_;
};

Value normalize(Builder& b, const Value& x, const Shape& axes, bool centred, double epsilon);

}  // namespace hekla
