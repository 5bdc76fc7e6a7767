#pragma once

#include "runtime/executable.hpp"
#include "runtime/residents.hpp"

// Where a shape or a branch depends on computed data, a run is cut into segments, each with its own plan. A segment
// ends with a question, the deciding value, and the answer selects the next. Nothing else comes back to the host.

namespace hekla {

using Bytes = std::vector<std::byte>;

/// What all segments of a run have in common, besides shapes.
struct RunKind {
  const Graph* graph = nullptr;
  std::vector<DataType> types;  ///< Of the graph's inputs.
  std::vector<Link> links;
  std::vector<bool> wanted;  ///< For each output.
  bool operator==(const RunKind&) const = default;
};

/// The rest of a Loop whose state changes shape. Its body runs as a graph of its own, with that state bound.
struct GrowingLoop {
  /// It takes what the body does and then values from around it, and gives what the body does and then those again.
  const Graph* body = nullptr;
  std::size_t states = 0;
  std::int64_t first = 0;
  std::int64_t limit = 0;
  Shape condition_shape;
  /// Whether a false condition ends the loop.
  bool conditional = false;
  /// For each output that is collected from all iterations, whether it is read.
  std::vector<bool> collected;
};

/// An executable, and the runs that it serves.
struct Segment {
  RunKind kind;
  /// Of the graph's inputs, with `open_size` where the executable's symbols decide.
  std::vector<Shape> shapes;
  /// The inputs whose values the rules asked for, by index.
  std::map<std::size_t, Bytes> asked;
  /// Counts from 1. A segment reads the tensors of the very segment that it was planned after.
  std::size_t number = 0;
  std::size_t previous = 0;
  Bytes previous_answer;
  /// If set, the questions are this loop's state and the values around it, and the answer is its results' shapes.
  std::optional<GrowingLoop> loop;
  /// The node because of which other sizes or values of the inputs need another plan.
  const Node* pinning_node = nullptr;
  std::unique_ptr<const Executable> executable;
};

/// A segment that a run has been through.
struct Step {
  std::shared_ptr<const Segment> segment;
  SizeValues sizes;
  std::vector<Tensor> results;
  Bytes answer;
};

/// How far a run has come.
struct RunProgress {
  RunKind kind;
  std::vector<Shape> shapes;  ///< Of the graph's inputs.
  /// The graph's, of which the bound ones mean nothing; the random state; the results of each growing loop so far.
  std::vector<Tensor> inputs;
  /// The tensors above mean nothing for these either.
  Residents residents;
  std::vector<Step> steps;
  std::function<void()> checkpoint;
  /// Whether plans keep, by name, each node output that the device stores.
  bool observing = false;
  /// Of the context's activations, when planning began.
  std::uint64_t held_bytes = 0;

  [[nodiscard]] bool has_ended() const { return !steps.empty() && steps.back().segment->executable->boundary().last; }
};

}  // namespace hekla
