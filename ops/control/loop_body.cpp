#include "ops/control/loop_body.hpp"

#include <algorithm>
#include <unordered_set>

#include "ops/control/loop_edges.hpp"

namespace hekla {
namespace {

/// `x` with its axes in the order in which `like` has them in memory.
Value ordered_as(const Value& x, const Value& like) { return permute(x, memory_order(like)); }

Sizes with_rows(std::int64_t rows, Sizes shape) {
  shape.insert(shape.begin(), rows);
  return shape;
}

void make_varying(Slot& slot, LoopId loop) {
  slot.loop = loop;
  slot.constant = false;
  slot.residence = Residence::arena;
}

}  // namespace

void check_iterations(std::int64_t iterations) {
  if (iterations > most_iterations) fail("a loop may take at most {} iterations", most_iterations);
}

LoopBody::LoopBody(Builder& b)
    : b_(b),
      lowering_(b.lowering()),
      program_(b.program()),
      loop_(static_cast<LoopId>(program_.loops.size())),
      still_needed_(lowering_.still_needed),
      source_(lowering_.source()),
      random_state_(lowering_.random_state) {
  program_.loops.push_back({.parent = std::exchange(lowering_.open_loop, loop_)});
}

LoopBody::~LoopBody() {
  if (lowering_.open_loop == loop_) restore();
}

// An exception may have cut the lowering of a subgraph short.
void LoopBody::restore() {
  lowering_.open_loop = program_.loops[loop_].parent;
  lowering_.still_needed = std::move(still_needed_);
  lowering_.set_source(source_);
  lowering_.random_state = std::move(random_state_);
}

Value LoopBody::state(const Value& initial) {
  if (initial.count() == 0) return initial;
  Value y = b_.blank(initial, initial.shape);
  const Value present = ordered_as(y, y);
  program_.add({.primitive = std::make_shared<Enter>(loop_, states_.size()),
                .inputs = {ordered_as(initial, y)},
                .outputs = {present}});
  make_varying(program_.slot(y.tensor), loop_);
  states_[y.tensor] = {present, present};
  return y;
}

void LoopBody::advance(const Value& state, const Value& next) {
  if (next.type != state.type || next.shape != state.shape) {
    fail("a {} state of shape {} cannot become {} of shape {}", name_of(state.type), to_string(state.shape),
         name_of(next.type), to_string(next.shape));
  }
  if (state.count() == 0) return;
  states_.at(state.tensor).next = ordered_as(next, state);
}

Value LoopBody::row(const Value& table) {
  Value first = pick(table, 0, 0);
  if (first.count() == 0) return first;
  Value y = b_.blank(first, first.shape);
  program_.add({.primitive = std::make_shared<Fetch>(loop_),
                .inputs = {ordered_as(table, unsqueeze(y, 0))},
                .outputs = {ordered_as(y, y)}});
  make_varying(program_.slot(y.tensor), loop_);
  return y;
}

Values LoopBody::close(std::int64_t iterations, const Values& lasts, const Values& kept) {
  Loop& loop = program_.loops[loop_];
  check_iterations(iterations);
  if (iterations * loop.inner_iterations > most_iterations)
    fail("nested loops may take at most {} iterations together", most_iterations);
  loop.iterations = iterations;
  Loop& around = program_.loops[loop.parent];
  around.inner_iterations = std::max(around.inner_iterations, iterations * loop.inner_iterations);
  restore();

  Values returned;
  Values results;
  Values outputs;
  const auto hand_out = [&](const Value& x, const Sizes& shape) {
    const Value& y = returned.emplace_back(b_.blank(x, shape));
    if (y.count() == 0) return;
    results.push_back(ordered_as(x, y));
    outputs.push_back(ordered_as(y, y));
  };
  for (const Value& x : lasts) hand_out(x, x.shape);
  const std::size_t last_count = outputs.size();
  for (const Value& x : kept) hand_out(unsqueeze(x, 0), with_rows(iterations, x.shape));
  if (!outputs.empty()) leave(results, outputs, last_count);
  return returned;
}

LoopBody::Sources LoopBody::sources_of(const Values& results) const {
  Sources sources;
  std::unordered_set<TensorId> seen;
  std::vector<TensorId> pending;
  const auto reach = [&](const Value& x) {
    if (seen.insert(x.tensor).second) pending.push_back(x.tensor);
  };
  std::ranges::for_each(results, reach);
  while (!pending.empty()) {
    const TensorId tensor = pending.back();
    pending.pop_back();
    const Slot& slot = program_.slot(tensor);
    if (slot.loop < loop_) {
      sources.constant = sources.constant && slot.constant;
      sources.folded = sources.folded && slot.is_folded();
      continue;
    }
    for (const std::size_t index : slot.producers) program_.operation(index).for_each_read(reach);
    if (const auto state = states_.find(tensor); state != states_.end()) {
      sources.states.push_back(state->second);
      reach(state->second.next);
    }
  }
  return sources;
}

void LoopBody::leave(const Values& results, const Values& outputs, std::size_t lasts) {
  const Sources sources = sources_of(results);
  Values inputs;
  for (const State& state : sources.states) inputs.push_back(state.present);
  for (const State& state : sources.states) inputs.push_back(state.next);
  inputs.insert(inputs.end(), results.begin(), results.end());
  const Loop& loop = program_.loops[loop_];
  program_.add(
      {.primitive = std::make_shared<Leave>(loop_, loop.iterations, lasts), .inputs = inputs, .outputs = outputs});

  // The host takes the iterations for all of the outputs or for none.
  const bool small =
      std::ranges::all_of(outputs, [](const Value& y) { return y.count().is_fixed() && y.count() <= small_constant; });
  for (const Value& y : outputs) {
    Slot& made = program_.slot(y.tensor);
    made.loop = loop.parent;
    made.constant = loop.parent == 0 && sources.constant;
    made.fold_if(sources.folded && small);
  }
}

}  // namespace hekla
