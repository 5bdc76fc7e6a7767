#pragma once

#include "backend/execution/encoder.hpp"
#include "backend/execution/loop_edge.hpp"

namespace hekla {

// The device's half of each edge of a loop.

/// Gives a state its initial value.
class Enter final : public LoopEdge {
 public:
  /// Two states of a loop may start out equal, and `number` tells them apart.
  Enter(LoopId loop, std::size_t number) : LoopEdge(Role::enter, loop), number_(number) {}

  [[nodiscard]] std::string describe() const override;
  void encode(Encoder& encoder, const Operation& operation) const override;

 private:
  std::size_t number_;
};

/// Reads each iteration's row of a table.
class Fetch final : public LoopEdge {
 public:
  explicit Fetch(LoopId loop) : LoopEdge(Role::fetch, loop) {}

  [[nodiscard]] std::string describe() const override;
  /// It has no such flag, but its counters of iterations take a binding just as one does.
  [[nodiscard]] bool takes_extra_binding() const override { return true; }
  void encode(Encoder& encoder, const Operation& operation) const override;
};

/// Passes the states from one iteration to the next, and hands the body's results out of the loop.
class Leave final : public LoopEdge {
 public:
  Leave(LoopId loop, std::int64_t iterations, std::size_t lasts)
      : LoopEdge(Role::leave, loop, lasts), iterations_(iterations) {}

  [[nodiscard]] std::string describe() const override;
  void encode(Encoder& encoder, const Operation& operation) const override;

 private:
  /// Where the last iteration has left a value of the body.
  [[nodiscard]] Value after_iterations(const Encoder& encoder, Value x) const;

  std::int64_t iterations_;
};

}  // namespace hekla
