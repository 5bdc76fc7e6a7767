#pragma once

#include "backend/execution/encoder.hpp"

namespace hekla {

/// The primitive that computes nothing itself: it has no inputs, and its operation's epilogue is all the work.
class Elementwise final : public Primitive {
 public:
  [[nodiscard]] std::string describe() const override { return "elementwise"; }
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation, std::span<const Tensor> inputs) const override;
  void encode(Encoder& encoder, const Operation& operation) const override;
  [[nodiscard]] std::vector<SplitAxis> split_axes(const Operation& operation) const override;
};

/// How many neighbouring elements a thread should take, where it reads and writes each once.
std::int64_t streaming_lanes(const Encoder& encoder, const Operation& operation, Size extent);

/// The operand of an operation that only casts it. Null for any other operation, and for none.
const Value* cast_source(const Operation* operation);

}  // namespace hekla
