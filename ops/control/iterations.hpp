#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// Takes the body of a Loop or a Scan through its iterations: the first outputs of each are the next one's state, and
/// the rest are kept. The body is lowered once for many iterations where that is possible, and otherwise once for each.
class Iterations {
 public:
  /// What the body takes and gives besides the state.
  enum class Kind : std::uint8_t {
    scan,     ///< It takes a row of each table, last.
    counted,  ///< It takes the iteration's number and a condition first, and gives a condition first, which is ignored.
    conditional,  ///< Likewise, but a false condition ends the loop.
  };

  /// How often the bodies of a model's loops may be lowered for one run.
  static constexpr std::int64_t most_lowerings = 10'000;

  Iterations(Builder& b, const Call& call, Kind kind, Values state, Values tables = {});

  /// Takes iterations until `limit` are done or the condition fails.
  void take(std::int64_t limit);

  [[nodiscard]] const Values& state() const { return state_; }
  [[nodiscard]] std::size_t kept_count() const { return kept_.size(); }
  /// One kept output from all iterations, along its first axis.
  [[nodiscard]] Value stacked(std::size_t index);

 private:
  struct Outcome {
    Value condition;
    Values state;
    Values kept;
  };

  Outcome lower_body(const Value& iteration, const Values& state, const Values& rows);
  /// What an iteration would keep, good only for its types and shapes. Nothing if the body cannot be lowered without
  /// one. With `first`, its number and state are those of the first iteration, for a body that asks for their elements.
  Values dry_run_iteration(bool first);
  void take_one(std::int64_t limit);
  /// Leaves the iterations that are left to `Lowering::run_loop`. False, with nothing done, if that cannot take them.
  bool hand_over(std::int64_t limit);
  /// False, with nothing done, if the body has to be lowered for each iteration.
  bool take_many(std::int64_t limit);
  /// Takes over what `LoopBody::close` has given for the state, the iterations passed, the condition and the kept
  /// outputs.
  void settle(const Values& results, std::int64_t iterations, std::int64_t limit, bool open_ended);
  /// If the question cuts a segment, what the iterations have made so far is carried on.
  std::int64_t ask(const Value& question);
  [[nodiscard]] bool is_wanted(std::size_t kept) const { return call_.wants_output(state_.size() + kept); }

  Builder& b_;
  const Call& call_;
  const Graph& body_;
  Kind kind_;
  Values state_;
  Values tables_;
  /// For each output, the rows from each lowering.
  std::vector<Values> kept_;
  /// From `dry_run_iteration`, once a loop of no iterations has needed it.
  std::optional<Values> dry_run_outputs_;
  std::int64_t done_ = 0;
  bool ended_ = false;
  /// Whether `take_many` has last refused only because the state changes shape, in a loop that may be long.
  bool grows_ = false;
};

}  // namespace hekla
