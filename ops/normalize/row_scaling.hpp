#pragma once

#include "backend/execution/host_tensor.hpp"
#include "ops/builder.hpp"
#include "ops/reduce/split_rows.hpp"

namespace hekla {

/// A primitive that scales each row of its input by statistics of that row. The result lies as the input does.
class RowScaling : public Primitive {
 public:
  explicit RowScaling(const RowLayout& layout) : layout_(layout) {}

  [[nodiscard]] const RowLayout& layout() const { return layout_; }

  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation, std::span<const Tensor> inputs) const final;
  void encode(Encoder& encoder, const Operation& operation) const final;
  [[nodiscard]] std::vector<SplitAxis> split_axes(const Operation& operation) const final;

 private:
  /// The reference for one row.
  virtual void scale(Reals& row) const = 0;
  [[nodiscard]] virtual std::shared_ptr<const Primitive> with_layout(const RowLayout& layout) const = 0;
  /// The kernel for rows that are `held` in registers, or else shaders/scale_split.comp, with its attributes.
  [[nodiscard]] virtual Kernel kernel(const Encoder& encoder, bool held) const = 0;

  void encode_whole(Encoder& encoder, const Operation& operation, const SplitRows& rows) const;
  /// Each of the two steps takes a dispatch for each of the `bands` into which the length is cut.
  void encode_pieces(Encoder& encoder, const Operation& operation, const SplitRows& rows, std::int64_t bands) const;

  RowLayout layout_;
};

/// Applies the primitive that `make` gives to the rows of `x` that differ only in `axes`.
Value scale_rows(Builder& b, const Value& x, const Shape& axes,
                 const std::function<std::shared_ptr<const Primitive>(const RowLayout&)>& make);

}  // namespace hekla
