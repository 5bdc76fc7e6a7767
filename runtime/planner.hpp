#pragma once

#include "backend/plan/lowering.hpp"
#include "runtime/compiled_model.hpp"

namespace hekla {

/// Makes the segments that a run finds no plan for.
class Planner {
 public:
  /// Runs a new segment, and so adds a step to the run. It calls `meanwhile` while the device works.
  using Take = std::function<void(Step step, const std::function<void()>& meanwhile)>;

  /// `growth_axes` has one for each link, and gets those that planning finds.
  Planner(CompiledModel& model, const RunProgress& run, std::vector<GrowthAxis>& growth_axes, Wirings& wirings,
          Phases& phases)
      : model_(model), run_(run), growth_axes_(growth_axes), wirings_(wirings), phases_(phases) {}

  /// Plans and takes all that is left of the run.
  void finish_run(const Take& take);

  /// For which sizes around the run's one plan would hold, once all that the graph leaves open have varied.
  std::vector<std::string> describe_range();

 private:
  struct Draft;

  /// With `whole`, it has open sizes and caches, and throws `NeedsSegments` where a rule asks for a computed value.
  std::unique_ptr<Draft> start(std::vector<Shape> pattern, bool whole);
  void lower_graph(Draft& draft);
  /// A run of one segment, lowered and planned.
  std::unique_ptr<Draft> plan_whole(const std::vector<Shape>& pattern, bool ranged);
  /// Returns whether a new axis is that of a cache which has elements, and which the draft has therefore read wrongly.
  bool find_growth_axes(const Draft& draft);
  void take_in_segments(const Take& take);
  Values hand_over(Draft& draft, const LoopCall& call, const Take& take);
  /// Ends a segment, and returns the step that the run has taken or now takes for it.
  const Step& take_question(Draft& draft, const Values& questions, std::optional<GrowingLoop> loop, const Take& take);
  void compile_and_take(Draft& draft, Program& program, Plan plan, Boundary boundary, const Take& take);

  CompiledModel& model_;
  const RunProgress& run_;
  std::vector<GrowthAxis>& growth_axes_;
  Wirings& wirings_;
  Phases& phases_;
};

/// The longest that a submission may be estimated to take, unless the user says otherwise.
double usual_submission_seconds(const Gpu& gpu);

/// Plans a program whose commands the caller records, between its own resources.
std::unique_ptr<const Executable> plan_on_device(CompiledModel& model, Program& program);

}  // namespace hekla
