#pragma once

#include <map>

#include "ops/builder.hpp"

namespace hekla {

/// The iterations of a loop, multiplied by those of the loops around it. Every one is recorded.
constexpr std::int64_t most_iterations = 100'000;

/// Throws if `iterations` is past the limit.
void check_iterations(std::int64_t iterations);

/// While it is open, what a rule builds from its states and rows is the body of a loop, which is planned once for all
/// iterations. Asking for the elements of such a value throws `DiffersBetweenIterations`.
class LoopBody {
 public:
  explicit LoopBody(Builder& b);
  LoopBody(const LoopBody&) = delete;
  LoopBody& operator=(const LoopBody&) = delete;
  LoopBody(LoopBody&&) = delete;
  LoopBody& operator=(LoopBody&&) = delete;
  /// Without `close`, the body is abandoned and costs nothing.
  ~LoopBody();

  /// A value that is `initial` in the first iteration, and then what `advance` makes of it.
  Value state(const Value& initial);
  /// Throws unless `next` has the state's type and shape.
  void advance(const Value& state, const Value& next);
  /// In each iteration, the next position of the first axis of `table`.
  Value row(const Value& table);

  /// Returns each of `lasts` as the last iteration leaves it, then each of `kept` from all iterations, along a new
  /// first axis. There must be at least one iteration.
  Values close(std::int64_t iterations, const Values& lasts, const Values& kept);

 private:
  struct State {
    Value present;
    Value next;
  };

  /// What the results depend on.
  struct Sources {
    std::vector<State> states;
    bool constant = true;
    bool folded = true;
  };

  [[nodiscard]] Sources sources_of(const Values& results) const;
  void leave(const Values& results, const Values& outputs, std::size_t lasts);
  void restore();

  Builder& b_;
  Lowering& lowering_;
  Program& program_;
  LoopId loop_;
  std::map<TensorId, State> states_;
  // As they were outside.
  std::function<Values()> still_needed_;
  const Node* source_;
  Value random_state_;
};

}  // namespace hekla
