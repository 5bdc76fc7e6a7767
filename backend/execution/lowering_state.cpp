#include "backend/execution/lowering_state.hpp"

#include <algorithm>
#include <utility>

#include "backend/execution/symbols.hpp"

namespace hekla {

void Lowering::set_source(const Node* node) {
  program.name_source(std::exchange(named_, program.operation_count()), std::exchange(source_, node));
  if (program.symbols != nullptr) program.symbols->blame(node);
}

Tensor Lowering::value_of(const Value& x) {
  const Slot& known = program.slot(x.tensor);
  if (known.loop != 0) throw DiffersBetweenIterations();
  set_source(source_);
  if (known.constant || !ask) return program.value_of(x, checkpoint);
  return open_loop == 0 ? ask(x) : ask_from_loop(x);
}

// A body may cut a segment for a value that is the same in all iterations. Its own work comes after the cut.
Tensor Lowering::ask_from_loop(const Value& x) {
  const auto in_sight = still_needed;
  still_needed = [&] {
    std::vector<Value> outside;
    for (const Value& needed : in_sight()) {
      std::ranges::copy_if(needed.items ? std::span<const Value>(*needed.items) : std::span(&needed, 1),
                           std::back_inserter(outside),
                           [&](const Value& y) { return program.slot(y.tensor).loop == 0; });
    }
    return outside;
  };
  Tensor answer = ask(x);
  still_needed = in_sight;
  return answer;
}

}  // namespace hekla
