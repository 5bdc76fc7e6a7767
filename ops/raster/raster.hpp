#pragma once

#include "backend/execution/copy.hpp"
#include "backend/execution/encoder.hpp"
#include "backend/execution/program.hpp"

namespace hekla {

/// Copies one region: its input view to its output view. Between contiguous views that is a blit, and from a view
/// that repeats one element it is a fill. Several regions are several operations that write one tensor.
class Raster final : public Copy {
 public:
  [[nodiscard]] std::string describe() const override { return "raster"; }
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation, std::span<const Tensor> inputs) const override;
  void encode(Encoder& encoder, const Operation& operation) const override;
  [[nodiscard]] std::vector<SplitAxis> split_axes(const Operation& operation) const override;
};

/// Copies `from` to the first output of `result`, through its epilogue. With `later`, it may overwrite earlier copies.
void encode_copy(Encoder& encoder, const Value& from, const Operation& result, bool later = false);
void encode_copy(Encoder& encoder, const Value& from, const Value& to);

/// The view whose elements, in row-major order, were copied to make all of `x`. Nothing if it was made otherwise.
std::optional<Value> before_reshaping(const Program& program, const Value& x);

/// `x` if it is plain, and otherwise a copy that is: see `Encoder::is_plain`.
Value plain_copy(Encoder& encoder, const Value& x);

}  // namespace hekla
