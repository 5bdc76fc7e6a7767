#pragma once

#include "backend/execution/encoder.hpp"

namespace hekla {

/// Copies one region: its input view to its output view. Between contiguous views that is a blit, and from a view
/// that repeats one element it is a fill. Several regions are several operations that write one tensor.
class Raster final : public Primitive {
 public:
  [[nodiscard]] std::string describe() const override { return "raster"; }
  [[nodiscard]] bool moves_elements() const override { return true; }
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation, std::span<const Tensor> inputs) const override;
  void encode(Encoder& encoder, const Operation& operation) const override;
};

}  // namespace hekla
