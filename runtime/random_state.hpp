#pragma once

#include <random>

#include "hekla/tensor.hpp"

namespace hekla {

/// The tensor for `Lowering::random_state`, which is new in every run.
class RandomState {
 public:
  Tensor next() { return Tensor::of(DataType::uint32, {2}, std::vector{runs_++, drawn_}); }

 private:
  std::uint32_t runs_ = 0;
  std::uint32_t drawn_ = std::random_device{}();
};

}  // namespace hekla
