#include "ops/control/iterations.hpp"

#include <algorithm>
#include <ranges>

#include "ops/control/loop_body.hpp"

namespace hekla {
namespace {

// Under a computed condition, the host looks at it after this many iterations, and then whenever their number has
// doubled.
constexpr std::int64_t first_stretch = 4;
constexpr std::int64_t most_unrolled = 256;

bool is_sequence(const Value& x) { return x.items != nullptr; }

bool has_same_form(const Value& a, const Value& b) { return !b.items && a.type == b.type && a.shape == b.shape; }

/// Changes `Lowering::still_needed` while it lives.
class NeededValues {
 public:
  NeededValues(Lowering& lowering, std::function<void(Values&)> change)
      : lowering_(lowering), before_(lowering.still_needed) {
    lowering.still_needed = [this, change = std::move(change)] {
      Values needed = before_();
      change(needed);
      return needed;
    };
  }
  NeededValues(const NeededValues&) = delete;
  NeededValues& operator=(const NeededValues&) = delete;
  NeededValues(NeededValues&&) = delete;
  NeededValues& operator=(NeededValues&&) = delete;
  ~NeededValues() { lowering_.still_needed = std::move(before_); }

 private:
  Lowering& lowering_;
  std::function<Values()> before_;
};

/// While it lives, the body of a loop that takes no iteration is lowered, only to learn its types and shapes.
class DryRun {
 public:
  explicit DryRun(Lowering& lowering)
      : lowering_(lowering), ask_(lowering.ask), before_(std::exchange(lowering.is_dry_run, true)) {
    if (!ask_) return;
    lowering.ask = [this](const Value& x) {
      asking_ = true;
      Tensor answer = ask_(x);
      asking_ = false;
      return answer;
    };
  }
  DryRun(const DryRun&) = delete;
  DryRun& operator=(const DryRun&) = delete;
  DryRun(DryRun&&) = delete;
  DryRun& operator=(DryRun&&) = delete;
  ~DryRun() {
    lowering_.ask = std::move(ask_);
    lowering_.is_dry_run = before_;
  }

  /// Whether an error came from running a segment, after which lowering cannot go on.
  [[nodiscard]] bool has_failed_run() const { return asking_; }

 private:
  Lowering& lowering_;
  std::function<Tensor(const Value&)> ask_;
  bool before_;
  bool asking_ = false;
};

/// Gives each iteration random numbers of its own.
void vary_random_state(Builder& b, const Value& iteration) {
  Value& random_state = b.lowering().random_state;
  if (random_state.type != DataType::uint32) return;
  const Value step = b.mul(b.add(b.cast(iteration, DataType::uint32), 1.0), double{0x9E3779B9});
  random_state = b.mul(b.add(random_state, step), double{0x2C1B3C6D});
}

void check_lowerings(std::int64_t count) {
  if (count <= Iterations::most_lowerings) return;
  fail("loops whose shapes, sequences or branches change between iterations may take at most {} iterations",
       Iterations::most_lowerings);
}

}  // namespace

Iterations::Iterations(Builder& b, const Call& call, Kind kind, Values state, Values tables)
    : b_(b),
      call_(call),
      body_(*call.require<std::shared_ptr<const Graph>>("body")),
      kind_(kind),
      state_(std::move(state)),
      tables_(std::move(tables)) {
  const std::size_t passed_on = state_.size() + (kind == Kind::scan ? 0 : 1);
  if (body_.outputs.size() < passed_on) fail("the body has {} outputs, not {}", body_.outputs.size(), passed_on);
  kept_.resize(body_.outputs.size() - passed_on);
}

void Iterations::take(std::int64_t limit) {
  if (kind_ != Kind::conditional) check_iterations(limit);
  // A state may find its shape only in the first iteration, so the second gets another try.
  for (int refusals = 0; done_ < limit && !ended_;) {
    check_iterations(done_ + 1);
    if (refusals < 2 && limit - done_ > 1 && take_many(limit)) continue;
    if (refusals == 1 && grows_ && hand_over(limit)) return;
    refusals = std::min(refusals + 1, 2);
    if (refusals == 2 && kind_ != Kind::conditional) check_lowerings(limit - done_);
    take_one(limit);
  }
}

Iterations::Outcome Iterations::lower_body(const Value& iteration, const Values& state, const Values& rows) {
  check_lowerings(++b_.lowering().bodies_lowered);
  Outcome outcome{.condition = b_.filled({}, 1, DataType::boolean)};
  Values inputs;
  if (kind_ != Kind::scan) {
    const std::optional<Value> given = call_.optional_input(1);
    inputs = {iteration, broadcast(outcome.condition, given ? given->shape : Sizes())};
  }
  inputs.insert(inputs.end(), state.begin(), state.end());
  inputs.insert(inputs.end(), rows.begin(), rows.end());
  const Values outputs = call_.inline_graph("body", inputs);
  const auto first = outputs.begin() + (kind_ == Kind::scan ? 0 : 1);
  outcome.state.assign(first, first + std::ssize(state));
  outcome.kept.assign(first + std::ssize(state), outputs.end());
  if (std::ranges::any_of(outcome.kept, is_sequence)) fail("sequences cannot be stacked");
  if (kind_ == Kind::conditional) {
    if (outputs[0].items || outputs[0].type != DataType::boolean || outputs[0].count() != 1) {
      fail("the body's condition must be one bool");
    }
    outcome.condition = b_.reshape(outputs[0], {});
  }
  return outcome;
}

void Iterations::take_one(std::int64_t limit) {
  Values rows;
  for (const Value& table : tables_) rows.push_back(pick(table, 0, done_));
  Outcome outcome = lower_body(b_.filled({}, static_cast<double>(done_), DataType::int64), state_, rows);
  state_ = std::move(outcome.state);
  for (std::size_t index = 0; index < kept_.size(); ++index) {
    if (is_wanted(index)) kept_[index].push_back(unsqueeze(outcome.kept[index], 0));
  }
  ++done_;
  if (kind_ == Kind::conditional && done_ < limit) ended_ = ask(outcome.condition) == 0;
}

bool Iterations::hand_over(std::int64_t limit) {
  const Lowering& lowering = b_.lowering();
  if (!lowering.run_loop || lowering.open_loop != 0 || kind_ == Kind::scan) return false;
  const std::optional<Value> condition = call_.optional_input(1);
  LoopCall rest{.body = body_,
                .state = state_,
                .around = call_.captured_by(body_),
                .first = done_,
                .limit = limit,
                .condition_shape = condition ? Shape(condition->shape) : Shape(),
                .conditional = kind_ == Kind::conditional};
  if (std::ranges::any_of(std::views::values(rest.around), is_sequence)) return false;
  for (std::size_t index = 0; index < kept_.size(); ++index) rest.collected.push_back(is_wanted(index));

  const NeededValues needs(b_.lowering(), [&](Values& needed) {
    for (const Values& parts : kept_) needed.insert(needed.end(), parts.begin(), parts.end());
  });
  const Values results = lowering.run_loop(rest);
  std::copy_n(results.begin(), state_.size(), state_.begin());
  for (std::size_t index = 0; index < kept_.size(); ++index) {
    if (is_wanted(index)) kept_[index].push_back(results[state_.size() + index]);
  }
  return true;
}

bool Iterations::take_many(std::int64_t limit) {
  grows_ = false;
  if (std::ranges::any_of(state_, is_sequence)) return false;
  LoopBody body(b_);
  const Value iteration = body.state(b_.filled({}, static_cast<double>(done_), DataType::int32));
  vary_random_state(b_, iteration);
  Values state;
  for (const Value& x : state_) state.push_back(body.state(x));
  Values rows;
  for (const Value& table : tables_) rows.push_back(body.row(slice(table, 0, done_, limit - done_)));
  Outcome outcome;
  try {
    outcome = lower_body(b_.cast(iteration, DataType::int64), state, rows);
  } catch (const DiffersBetweenIterations&) {
    return false;
  }
  const std::optional<double> known = b_.known_number(outcome.condition);
  if (known == 0.0) return false;
  if (!std::ranges::equal(state, outcome.state, has_same_form)) {
    // Few iterations of a known number are cheaper in one plan than in a submission each.
    const auto has_same_type = [](const Value& a, const Value& b) { return !b.items && a.type == b.type; };
    grows_ = (!known || limit - done_ > most_unrolled) && std::ranges::equal(state, outcome.state, has_same_type);
    return false;
  }

  // Once the condition fails, the state stands still. The iterations that are left repeat the last real one, and so
  // meet no index or other fault that it did not.
  const Value passed = known ? b_.add(iteration, 1.0) : b_.add(iteration, b_.cast(outcome.condition, DataType::int32));
  body.advance(iteration, passed);
  for (std::size_t index = 0; index < state.size(); ++index) {
    const Value& next = outcome.state[index];
    body.advance(state[index], known || next == state[index] ? next : b_.select(outcome.condition, next, state[index]));
  }
  Values lasts = outcome.state;
  if (!known) lasts.insert(lasts.end(), {passed, outcome.condition});
  Values kept;
  for (std::size_t index = 0; index < kept_.size(); ++index) {
    if (is_wanted(index)) kept.push_back(outcome.kept[index]);
  }
  const std::int64_t left = limit - done_;
  check_iterations(known ? limit : 0);
  const std::int64_t iterations =
      known ? left : std::min({left, std::max(done_, first_stretch), most_iterations - done_});
  settle(body.close(iterations, lasts, kept), iterations, limit, !known);
  return true;
}

void Iterations::settle(const Values& results, std::int64_t iterations, std::int64_t limit, bool open_ended) {
  const std::size_t states = state_.size();
  std::copy_n(results.begin(), states, state_.begin());
  auto table = results.begin() + static_cast<std::ptrdiff_t>(states + (open_ended ? 2 : 0));
  const bool keeps = table != results.end();
  for (std::size_t index = 0; index < kept_.size(); ++index) {
    if (is_wanted(index)) kept_[index].push_back(*table++);
  }
  const std::int64_t before = std::exchange(done_, done_ + iterations);
  if (!open_ended) return;
  // Where no shape depends on the number of iterations, the answer leaves it out, and runs share more plans.
  if (!keeps) {
    ended_ = done_ < limit && ask(results[states + 1]) == 0;
    return;
  }
  const std::int64_t passed = ask(results[states]);
  ended_ = passed < done_;
  for (Values& parts : kept_) {
    if (ended_ && !parts.empty()) parts.back() = slice(parts.back(), 0, 0, passed + 1 - before);
  }
}

std::int64_t Iterations::ask(const Value& question) {
  Lowering& lowering = b_.lowering();
  const Program& program = b_.program();
  // Where the host works the answers out, it keeps the state too, and does not start from the first iteration for each.
  if (const Slot& asked = program.slot(question.tensor); asked.constant && !asked.data && !lowering.ask) {
    for (const Value& x : state_) {
      if (!x.items && program.slot(x.tensor).constant) lowering.value_of(x);
    }
  }
  const NeededValues needs(lowering, [&](Values& needed) {
    needed.insert(needed.end(), state_.begin(), state_.end());
    for (const Values& parts : kept_) needed.insert(needed.end(), parts.begin(), parts.end());
  });
  return b_.integer(question);
}

Values Iterations::dry_run_iteration(bool first) {
  LoopBody body(b_);
  const DryRun dry_run(b_.lowering());
  try {
    const Value zero = b_.filled({}, 0, DataType::int64);
    Values state;
    for (const Value& x : state_) state.push_back(first || x.items ? x : body.state(x));
    Values rows;
    for (const Value& table : tables_) {
      rows.push_back(body.state(b_.filled(Shape(table.shape.begin() + 1, table.shape.end()), 0, table.type)));
    }
    return lower_body(first ? zero : body.state(zero), state, rows).kept;
  } catch (const DiffersBetweenIterations&) {
    return {};
  } catch (const Error&) {
    // The body need not suit operands that it never gets.
    if (dry_run.has_failed_run()) throw;
    return {};
  }
}

Value Iterations::stacked(std::size_t index) {
  if (!kept_[index].empty()) return b_.concat(kept_[index], 0);
  const TensorInfo& declared = body_.outputs[body_.outputs.size() - kept_.size() + index];
  Shape shape{0};
  for (const Dimension& dimension : declared.shape.value_or(std::vector<Dimension>())) shape.push_back(dimension.size);
  if (is_wanted(index) && (!declared.shape || std::ranges::min(shape) < 0)) {
    if (!dry_run_outputs_) {
      dry_run_outputs_ = dry_run_iteration(false);
      if (dry_run_outputs_->empty()) dry_run_outputs_ = dry_run_iteration(true);
    }
    if (!dry_run_outputs_->empty()) {
      const Value none = slice(unsqueeze((*dry_run_outputs_)[index], 0), 0, 0, 0);
      return b_.filled(none.shape, 0, none.type);
    }
  }
  for (std::int64_t& size : shape) size = std::max<std::int64_t>(size, 0);
  return b_.filled(shape, 0, declared.type);
}

}  // namespace hekla
