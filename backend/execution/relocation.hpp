#pragma once

#include "backend/execution/program.hpp"

namespace hekla {

/// Moves a tensor into a larger one, as some of the channels of every pixel.
class Relocation {
 public:
  /// `place` shows the tensor's elements in the order of their own memory.
  explicit Relocation(const Value& place) : tensor_(place.tensor), offset_(place.offset), runs_(runs_of(place)) {}

  /// Where the elements of a view of the tensor then lie. An axis may become several. Nothing if strides cannot
  /// express it.
  [[nodiscard]] std::optional<Value> moved(const Value& x) const;

  /// Moves all of an operation's views of `tensor`. False, with some perhaps moved, if one cannot follow, or if an
  /// input or one of several outputs would lose its shape.
  [[nodiscard]] bool move(Operation& operation, TensorId tensor) const;
  /// Likewise for `Program::observed`, which forgets those that cannot follow.
  void move_observed(Program& program, TensorId tensor) const;

 private:
  [[nodiscard]] bool move_in_shape(Value& x) const;

  TensorId tensor_;
  Size offset_;
  Runs runs_;
};

}  // namespace hekla
