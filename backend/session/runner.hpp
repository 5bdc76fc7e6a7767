#pragma once

#include <list>

#include "backend/session/replay.hpp"

namespace hekla {

/// Runs one graph on a Vulkan device, through a bounded cache of plans that share their weights and their arena.
class Runner {
 public:
  static constexpr std::size_t most_plans = 64;

  Runner(const Graph& graph, const Registry& registry, Gpu gpu, SessionOptions options)
      : graph_(graph), registry_(registry), gpu_(std::move(gpu)), options_(std::move(options)), weights_(gpu_.device) {}

  /// Takes and returns tensors in the graph's order.
  std::vector<Tensor> run(std::span<const Tensor> inputs);

  [[nodiscard]] RunStatistics statistics() const;
  /// Of the latest run, which there must have been.
  [[nodiscard]] const Plan& plan() const { return entries_.front().replay->plan(); }
  [[nodiscard]] std::vector<double> time_dispatches() const {
    return entries_.front().replay->time_dispatches(workspace_);
  }
  [[nodiscard]] std::size_t plans_made() const { return plans_made_; }

 private:
  struct Entry {
    std::vector<Shape> shapes;
    /// The inputs whose values the rules asked for, by index.
    std::map<std::size_t, std::vector<std::byte>> asked;
    std::unique_ptr<Replay> replay;

    [[nodiscard]] bool fits(std::span<const Tensor> inputs) const;
  };

  Entry plan_for(std::span<const Tensor> inputs);
  void reserve(vulkan::Range& range, std::uint64_t bytes, vulkan::Memory memory);

  const Graph& graph_;
  const Registry& registry_;
  Gpu gpu_;
  SessionOptions options_;
  Weights weights_;
  Workspace workspace_;
  std::list<Entry> entries_;  ///< The latest used first.
  std::size_t plans_made_ = 0;
};

/// Runs a graph on the CPU reference, with nothing fused.
std::vector<Tensor> run_reference(const Graph& graph, const Registry& registry, std::span<const Tensor> inputs);

}  // namespace hekla
