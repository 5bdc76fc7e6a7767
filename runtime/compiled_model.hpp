#pragma once

#include <mutex>

#include "backend/execution/registry.hpp"
#include "backend/graph/graph.hpp"
#include "runtime/open_sizes.hpp"
#include "runtime/segment.hpp"

namespace hekla {

/// What never changes of a model on a device: its weights, and a bounded cache of plans with their pipelines. Any
/// number of contexts may use it at once. The graphs that it meets must outlive it.
class CompiledModel {
 public:
  static constexpr std::size_t most_plans = 64;

  /// Throws if `options` name nodes that `graph` lacks.
  CompiledModel(const Graph& graph, const Registry& registry, Gpu gpu, SessionOptions options);

  [[nodiscard]] const Registry& registry() const { return registry_; }
  [[nodiscard]] const Gpu& gpu() const { return gpu_; }
  [[nodiscard]] const SessionOptions& options() const { return options_; }
  [[nodiscard]] Weights& weights() { return weights_; }
  [[nodiscard]] std::size_t plans_made() const;

  /// The segment that continues a run, with its sizes. Of several the oldest, so that an input keeps its results' bits.
  std::optional<Step> find(const RunProgress& run);
  /// Numbers and keeps a segment. Returns it, and the one that has made room for it if any has.
  std::pair<std::shared_ptr<const Segment>, std::shared_ptr<const Segment>> add(Segment segment);

  /// See `ShapeHistory::note`.
  std::vector<Shape> note_shapes(const Graph& graph, std::span<const Shape> shapes);
  /// The nodes that `keep_fp32` names.
  std::set<const Node*> fp32_nodes(const Graph& graph);
  /// The graph of a `GrowingLoop`. Of the values around the body it holds `weights`, and takes those named in `given`.
  const Graph& loop_graph(const Graph& body, const Tensors& weights, const std::vector<std::string>& given);

  /// Throws if a file that the weights are mapped from has changed.
  void check_files() const { hekla::check_files(graph_); }
  /// Passes a message on to the user, unless there has been one.
  void warn_once(const std::string& message);

 private:
  struct Kept {
    std::shared_ptr<const Segment> segment;
    std::uint64_t last_use = 0;
  };
  using LoopKey = std::tuple<const Graph*, std::vector<std::string>, std::vector<std::pair<const void*, Shape>>>;

  const Graph& graph_;
  const Registry& registry_;
  Gpu gpu_;
  SessionOptions options_;
  Weights weights_;
  std::once_flag warned_;

  /// Guards all below.
  mutable std::mutex mutex_;
  std::map<LoopKey, Graph> loop_graphs_;
  std::map<const Graph*, std::set<const Node*>> fp32_nodes_;
  std::map<const Graph*, ShapeHistory> histories_;
  std::vector<Kept> segments_;  ///< The oldest first.
  std::uint64_t uses_ = 0;
  std::size_t plans_made_ = 0;
};

}  // namespace hekla
