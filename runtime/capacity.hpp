#pragma once

#include "runtime/replay.hpp"
#include "ops/growth/growth.hpp"

// Planning for a capacity, where bound state grows from run to run.

namespace hekla {

/// A run that needs a plan.
struct GrowthRequest {
  const Graph& graph;
  const Registry& registry;
  std::span<const Link> links;
  std::span<const Shape> shapes;  ///< Of the graph's inputs.
  Precision precision = Precision::model;
  /// Starts a program with inputs of the given shapes.
  std::function<Program(std::span<const Shape>)> start;
  /// The elements of a view of the input with this index, which is not bound.
  std::function<Tensor(std::size_t, const Value&)> ask;
};

struct GrowingProgram {
  Program program;
  Growth growth;
};

/// A program for the request's length and those after it up to a capacity. Nothing if no state grows, or if the graph
/// cannot be shown to allow it.
std::optional<GrowingProgram> lower_for_capacity(const GrowthRequest& request);

/// How many positions a run with `shapes` is short of a program with `planned` ones, if the program serves it.
std::optional<std::int64_t> missing_positions(const Growth& growth, std::span<const Shape> planned,
                                              std::span<const Shape> shapes);

/// `x` with zeros at the end of its axes.
Tensor padded(const Tensor& x, const Shape& shape);
/// The live part of `x`.
Tensor trimmed(const Tensor& x, const Slopes& slopes, std::int64_t missing);

}  // namespace hekla
