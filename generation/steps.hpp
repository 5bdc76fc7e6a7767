#pragma once

#include <list>

#include "generation/cache_pool.hpp"
#include "generation/step_planner.hpp"
#include "runtime/replay.hpp"

namespace hekla {

/// The dispatches of a run that have one label, and their time together.
struct TimedLabel {
  std::string label;
  int count = 0;
  double seconds = 0;
};

/// The longest first.
using StepProfile = std::vector<TimedLabel>;

/// A line for each label, with the time of one dispatch.
std::string to_string(const StepProfile& profile);

/// One sequence's part in a run.
struct StepRow {
  SequenceId sequence = 0;
  /// All of its tokens up to the last that the run takes.
  std::span<const Token> tokens;
  /// How many of them are in its cache.
  std::int64_t past = 0;
  const GenerationOptions* options = nullptr;
};

/// Runs a decoder on the sequences in its pool. It plans what it has not met, and replays the rest.
class Steps {
 public:
  struct Result {
    std::vector<Token> tokens;
    Tensor logits;
  };

  Steps(const Graph& model, const Gpu& gpu, const GeneratorOptions& options);

  [[nodiscard]] const StepPlanner& planner() const { return planner_; }
  [[nodiscard]] CachePool& pool() { return pool_; }

  /// The rows have equally many new tokens, for which the pool has room.
  Result run(std::span<const StepRow> rows, bool is_long, StepOutput output, const std::function<void()>& checkpoint);

  /// The counts of a step begin here.
  void begin_step();
  [[nodiscard]] GeneratorStatistics statistics() const;
  /// Takes the latest run again, one dispatch at a time.
  [[nodiscard]] StepProfile profile() const;

 private:
  static constexpr std::size_t most_plans = 48;

  struct Planned {
    StepKind kind;
    std::unique_ptr<const Executable> executable;
    Replay replay;
    SizeValues sizes;  ///< Of its latest run.
  };

  /// Makes the plan the first, with these sizes.
  Planned& planned_for(const StepKind& kind, const StepSizes& sizes, const std::function<void()>& checkpoint);
  [[nodiscard]] std::vector<Tensor> inputs_of(std::span<const StepRow> rows, const StepKind& kind) const;

  StepPlanner planner_;
  CachePool pool_;
  Workspace workspace_;
  std::shared_ptr<vulkan::Pools> pools_;
  Phases phases_;
  std::list<Planned> planned_;  ///< The latest used first.
  /// The plans that the latest step has run.
  std::vector<const Planned*> stepped_;
  double overwritten_seconds_ = 0;  ///< Of the step's runs whose plan has run again.
  std::uint64_t plans_ = 0;
  std::uint64_t computed_tokens_ = 0;
};

/// For code inside Hekla.
struct GeneratorAccess {
  /// See `Steps::profile`.
  static StepProfile profile(const Generator& generator);
};

}  // namespace hekla
