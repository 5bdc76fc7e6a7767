#pragma once

#include "runtime/planner.hpp"
#include "runtime/random_state.hpp"
#include "runtime/replay.hpp"
#include "runtime/state.hpp"

namespace hekla {

/// Throws if a run is to end, because of its stop token or of `SessionOptions::is_interrupted`.
void check_cancellation(const std::stop_token& stop, const std::function<bool()>& is_interrupted);

/// One stream of runs of a compiled model: its arena, its state and its command buffers. For one thread at a time.
class Context {
 public:
  Context(std::shared_ptr<CompiledModel> model, const Graph& graph);
  /// With a compiled model of its own.
  Context(const Graph& graph, const Registry& registry, Gpu gpu, SessionOptions options)
      : Context(std::make_shared<CompiledModel>(graph, registry, std::move(gpu), std::move(options)), graph) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  Context(Context&&) = delete;
  Context& operator=(Context&&) = delete;
  ~Context() = default;

  [[nodiscard]] const std::shared_ptr<CompiledModel>& model() const { return model_; }

  /// Host memory from which the device fetches inputs by itself.
  std::shared_ptr<const vulkan::Range> map(std::uint64_t bytes) { return workspace_.map(bytes); }

  /// From now on it runs a variant of its graph, with the same weights and the same bound inputs and outputs in the
  /// same places. Plans for the others are kept, so they must all outlive the compiled model.
  void use(const Graph& graph) { run_.kind.graph = &graph; }

  /// Keeps an output on the device as an input of the next run.
  void bind(const Link& link, const Tensor& value);
  [[nodiscard]] State& state() { return state_; }

  /// Takes and returns tensors in the graph's order. Those for bound inputs and outputs mean nothing, nor do those for
  /// outputs that are not `wanted`. Without that list, all are.
  std::vector<Tensor> run(std::span<const Tensor> given, const std::stop_token& stop = {},
                          std::vector<bool> wanted = {}, Residents residents = {});

  [[nodiscard]] RunStatistics statistics() const;

  /// Before the first run: makes runs keep, by name, each node output that the device stores. Fusion is unchanged.
  void observe() { run_.observing = true; }
  [[nodiscard]] const Tensors& observed() const { return observed_; }

  /// The host's time in the latest run, and the plan of each of its segments.
  [[nodiscard]] const Phases& phases() const { return phases_; }
  [[nodiscard]] std::vector<const Plan*> plans() const;
  /// These three are about the latest run, and throw unless it had one segment.
  [[nodiscard]] const Executable& executable() const { return *only_step().segment->executable; }
  [[nodiscard]] const Plan& plan() const { return executable().plan(); }
  [[nodiscard]] std::vector<double> time_dispatches() const;
  /// For inputs like these: see `Planner::describe_range`.
  std::vector<std::string> describe_range(std::span<const Tensor> given);

 private:
  struct Recorded {
    std::shared_ptr<const Segment> segment;
    Replay replay;
  };

  /// A total is unknown if any part of it is.
  static void add_seconds(std::optional<double>& total, std::optional<double> part) {
    total = total && part ? std::optional(*total + *part) : std::nullopt;
  }

  void begin_run(std::span<const Tensor> given, std::vector<bool> wanted);
  /// Plans and takes what is left of the current run.
  void plan_rest();
  void take(Step step, const std::function<void()>& meanwhile = {});
  const std::shared_ptr<Recorded>& recorded_for(const std::shared_ptr<const Segment>& segment);
  /// Takes the state and the values around the body. Returns the last state, and then what has been collected.
  std::vector<Tensor> run_loop(const GrowingLoop& loop, std::vector<Tensor> operands);
  void watch_replanning(const Node* cause);
  void retire(const vulkan::Buffer& buffer);
  /// For a CPU device, whose descriptor sets are few, and whose runs take far longer than recording them again.
  void drop_old_recordings();
  [[nodiscard]] const Step& only_step() const;

  std::shared_ptr<CompiledModel> model_;
  Wirings wirings_;
  Phases phases_;
  Workspace workspace_;
  std::shared_ptr<vulkan::Pools> pools_;
  State state_;
  std::vector<GrowthAxis> growth_axes_;  ///< For each link.
  std::shared_ptr<RandomState> random_state_ = std::make_shared<RandomState>();
  std::list<std::shared_ptr<Recorded>> recorded_;  ///< The latest used first.
  /// How many runs in a row have been planned because of some node.
  int replanned_runs_ = 0;

  // Of the current or the latest run.
  RunProgress run_;
  std::stop_token stop_;
  std::vector<std::shared_ptr<const Recorded>> replayed_;  ///< For each step.
  Placement carried_;
  RunStatistics loops_;
  Tensors observed_;
};

}  // namespace hekla
