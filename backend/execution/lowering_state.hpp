#pragma once

#include "backend/execution/program.hpp"

namespace hekla {

struct Graph;

/// Thrown where a rule asks for the elements of a value in a loop's body, which must then be lowered iteration by
/// iteration.
struct DiffersBetweenIterations : std::exception {};

/// The iterations from `first` on of a Loop whose state changes shape.
struct LoopCall {
  const Graph& body;
  std::vector<Value> state;
  /// What the body reads of the graphs around it.
  std::map<std::string, Value> around;
  std::int64_t first = 0;
  std::int64_t limit = 0;
  Shape condition_shape;
  /// Whether a false condition ends the loop.
  bool conditional = false;
  /// For each output that is collected from all iterations, whether it is read.
  std::vector<bool> collected;
};

/// Codes, with the zero points and scales that they are read with. Those broadcast to the codes.
struct Quantized {
  Value codes;
  std::optional<Value> zero_points;
  std::optional<Value> scales;
};

/// What rules need while a graph becomes a program, and nothing does afterwards.
class Lowering {
 public:
  explicit Lowering(Program& target) : program(target), named_(target.operation_count()) {}

  /// The elements of `x`. Unless it is constant, `ask` supplies them.
  Tensor value_of(const Value& x);

  /// The node being lowered.
  [[nodiscard]] const Node* source() const { return source_; }
  /// Names the node so far as the source of its operations, and goes on with `node`, which may be the same.
  void set_source(const Node* node);

  Program& program;
  /// The loop whose body is being lowered.
  LoopId open_loop = 0;
  /// Whether that loop takes no iteration, so that only the shapes of its body count.
  bool is_dry_run = false;
  /// How often rules have lowered the body of a loop.
  std::int64_t bodies_lowered = 0;
  /// Two uint32 for random numbers: how many runs the session has made, and a number that it drew at its start.
  Value random_state;
  /// How many tensors of random numbers rules have drawn.
  std::uint32_t draws = 0;

  /// What tensors of floats were made from, in the order of their memory, so that a matmul can take the codes instead.
  std::map<TensorId, Quantized> dequantized;

  std::function<Tensor(const Value&)> ask;
  /// If set, takes the iterations outside the program. Returns the last state, and then each collected output.
  std::function<std::vector<Value>(const LoopCall&)> run_loop;
  /// Set by the lowering driver: the values that the node being lowered, or a later one, may still read.
  std::function<std::vector<Value>()> still_needed;
  /// Called between the steps of long work on the host. It throws if the run is to end.
  std::function<void()> checkpoint = [] {};

 private:
  Tensor ask_from_loop(const Value& x);

  const Node* source_ = nullptr;
  std::size_t named_ = 0;
};

}  // namespace hekla
