#pragma once

#include <list>

#include "backend/plan/wiring.hpp"
#include "runtime/chance.hpp"
#include "runtime/state.hpp"

namespace hekla {

/// Throws if a run is to end, because of its stop token or of `SessionOptions::is_interrupted`.
void check_cancellation(const std::stop_token& stop, const std::function<bool()>& is_interrupted);

/// Runs one graph on a Vulkan device, through a bounded cache of plans that share their weights and their arena.
///
/// Where a shape or a branch depends on computed data, the run is cut into segments, each with its own plan. A segment
/// ends with a question, the deciding value, and the answer selects the next. Nothing else comes back to the host.
class Runner {
 public:
  static constexpr std::size_t most_plans = 64;

  Runner(const Graph& graph, const Registry& registry, Gpu gpu, SessionOptions options);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  Runner(Runner&&) = delete;
  Runner& operator=(Runner&&) = delete;
  ~Runner() = default;

  /// Host memory from which the device fetches inputs by itself.
  std::shared_ptr<const vulkan::Range> map(std::uint64_t bytes) { return workspace_.map(bytes); }

  /// From now on it runs a variant of its graph, with the same weights and the same bound inputs and outputs in the
  /// same places. Plans for the others are kept, so they must all outlive the runner.
  void use(const Graph& graph);

  /// Keeps an output on the device as an input of the next run, and forgets all plans.
  void bind(const Link& link, const Tensor& value);
  [[nodiscard]] State& state() { return state_; }

  /// Takes and returns tensors in the graph's order. Those for bound inputs and outputs mean nothing.
  std::vector<Tensor> run(std::span<const Tensor> given, const std::stop_token& stop = {});

  /// A program without inputs, under the session's options.
  [[nodiscard]] Program blank_program() const;
  /// Plans a program that the caller records, with the session's weights. It must not outlive the runner.
  Replay plan_on_device(Program& program);
  [[nodiscard]] const Gpu& gpu() const { return gpu_; }

  [[nodiscard]] RunStatistics statistics() const;
  [[nodiscard]] std::size_t plans_made() const { return plans_made_; }

  /// Before the first run: makes runs keep, by name, each node output that the device stores. Fusion is unchanged.
  void observe() { observing_ = true; }
  [[nodiscard]] const Tensors& observed() const { return observed_; }

  /// The host's time in the latest run, and the plan of each of its segments.
  [[nodiscard]] const Phases& phases() const { return phases_; }
  [[nodiscard]] std::vector<const Plan*> plans() const;

  /// These two are about the latest run, and throw unless it had one segment.
  [[nodiscard]] const Plan& plan() const { return only_replay().plan(); }
  [[nodiscard]] std::vector<double> time_dispatches() const { return only_replay().time_dispatches(); }

 private:
  using Bytes = std::vector<std::byte>;

  struct Segment {
    /// Counts from 1. A segment reads the buffers of the very segment that it was planned after.
    std::size_t number = 0;
    std::size_t previous = 0;
    Bytes previous_answer;
    const Graph* graph = nullptr;
    std::vector<Shape> shapes;
    /// The inputs whose values the rules asked for, by index.
    std::map<std::size_t, Bytes> asked;
    bool last = false;
    /// If it serves a range of lengths. Then it is the whole run, and `shapes` are those of the greatest length.
    std::optional<Growth> growth;
    Placement carried;  ///< By this segment and those before it.
    std::unique_ptr<Replay> replay;
  };

  /// A segment that the current run has been through.
  struct Step {
    std::shared_ptr<const Segment> segment;
    std::vector<Tensor> results;
  };

  /// The cached segment that continues the current run, if there is one.
  std::shared_ptr<const Segment> find_next(std::span<const Tensor> inputs);
  [[nodiscard]] Program start_program(std::span<const Tensor> inputs, std::span<const Shape> shapes) const;
  [[nodiscard]] bool state_may_grow() const;
  /// Plans and runs what is left of the current run.
  void plan_run(std::span<const Tensor> inputs);
  /// Plans and runs a segment that serves later lengths of the state too, or else does as `plan_rest`.
  void plan_for_capacity(std::span<const Tensor> inputs);
  /// Lowers the graph again, with the answers so far, and plans and runs the segments that are left.
  void plan_rest(std::span<const Tensor> inputs);
  /// Plans and runs `program`, which is empty afterwards.
  void add_segment(Segment segment, Program& program, std::span<const Tensor> inputs);
  void take_step(const std::shared_ptr<const Segment>& segment, std::span<const Tensor> inputs,
                 const std::function<void()>& meanwhile = {});
  void retire(const vulkan::Buffer& buffer);
  /// For a CPU device, whose descriptor sets are few, and whose runs take far longer than recording them again.
  void drop_old_recordings();
  [[nodiscard]] const Replay& only_replay() const;

  const Graph* graph_;
  const Registry& registry_;
  Gpu gpu_;
  SessionOptions options_;
  std::set<const Node*> fp32_nodes_;
  Wirings wirings_;
  Phases phases_;
  Weights weights_;
  Workspace workspace_;
  std::shared_ptr<vulkan::Pools> pools_;
  State state_;
  Chance chance_;
  std::stop_token stop_;  ///< Of the current run.
  std::function<void()> checkpoint_ = [this] { check_cancellation(stop_, options_.is_interrupted); };
  std::vector<Shape> shapes_;  ///< Of the graph's inputs in the current run.
  /// How many elements the state had when it last got no plan for a capacity. The next try is at twice as many.
  std::int64_t refused_count_ = 0;
  std::list<std::shared_ptr<const Segment>> segments_;  ///< The latest used first.
  std::vector<Step> steps_;
  bool observing_ = false;
  Tensors observed_;
  std::size_t plans_made_ = 0;
};

}  // namespace hekla
