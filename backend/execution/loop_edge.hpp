#pragma once

#include "backend/execution/program.hpp"

namespace hekla {

/// A primitive through which values pass into or out of a loop. The loop's body is whatever lies between its edges, so
/// work that depends on no state and no row stays outside by itself.
class LoopEdge : public Primitive {
 public:
  enum class Role : std::uint8_t {
    /// Copies its input into a state, before the first iteration.
    enter,
    /// Gives each iteration the next row of its input.
    fetch,
    /// Takes the iterations. Its inputs are the states, their next values, and one for each output. The first `lasts`
    /// outputs are as the last iteration leaves their inputs, and the others have a row from each iteration.
    leave,
  };

  LoopEdge(Role role, LoopId loop, std::size_t lasts = 0) : role_(role), loop_(loop), lasts_(lasts) {}

  [[nodiscard]] Role role() const { return role_; }
  [[nodiscard]] LoopId loop() const { return loop_; }
  [[nodiscard]] std::size_t lasts() const { return lasts_; }

  [[nodiscard]] bool moves_elements() const override { return true; }
  /// `Program::evaluate` picks the rows and takes the iterations.
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& /*operation*/,
                                             std::span<const Tensor> inputs) const override {
    return {inputs[0]};
  }

 private:
  Role role_;
  LoopId loop_;
  std::size_t lasts_;
};

/// The inputs of an operation that leaves a loop.
struct LeavingInputs {
  explicit LeavingInputs(const Operation& leave)
      : results(std::span(leave.inputs).last(leave.outputs.size())),
        states(std::span(leave.inputs).first((leave.inputs.size() - results.size()) / 2)),
        nexts(std::span(leave.inputs).subspan(states.size(), states.size())) {}

  std::span<const Value> results;
  std::span<const Value> states;
  std::span<const Value> nexts;
};

}  // namespace hekla
