#include "backend/plan/prologues.hpp"

#include <algorithm>

#include "backend/execution/prologue.hpp"
#include "backend/execution/relocation.hpp"

namespace hekla {
namespace {

/// Whether its epilogue is all the work.
bool is_only_epilogue(const Operation& operation) {
  return operation.inputs.empty() && !operation.epilogue.operands.empty() &&
         std::ranges::count(operation.epilogue.terms, Function::result, &Term::function) == 0;
}

std::optional<Operation> with_prologue(Operation operation, const Operation& before) {
  const Value x = operation.inputs[0];
  operation.inputs.clear();
  for (const Value& operand : before.epilogue.operands) {
    const std::optional<Value> seen = Relocation(operand).moved(x);
    if (!seen) return std::nullopt;
    operation.inputs.emplace_back(*seen).type = operand.type;
  }
  // The kernel divides its work by the first input, so that is the largest.
  const auto bits = [](const Value& own) { return distinct_count(own).upper_bound() * bits_of(own.type); };
  const auto leader = std::ranges::max_element(operation.inputs, {}, bits);
  if (bits_of(x.type) == 64 && leader->type != x.type) return std::nullopt;
  const auto first = static_cast<std::size_t>(leader - operation.inputs.begin());
  std::rotate(operation.inputs.begin(), leader, leader + 1);
  std::vector<Term> terms = before.epilogue.terms;
  for (Term& term : terms) {
    if (term.function != Function::operand) continue;
    if (term.operand == first) term = {.function = Function::result, .type = term.type};
    if (term.operand > first) --term.operand;
  }
  operation.primitive = operation.as<PrologueTaker>()->with_prologue(std::move(terms));
  for (const Node* const source : before.sources) {
    if (std::ranges::count(operation.sources, source) == 0) operation.sources.push_back(source);
  }
  return operation;
}

/// Such an operation cannot be split, so each of its tensors must take one binding.
bool is_bound_at_once(const Operation& operation, std::span<const DeviceTensor> tensors,
                      const Capabilities& capabilities) {
  std::set<TensorId> bound{operation.outputs[0].tensor};
  operation.for_each_read([&](const Value& x) { bound.insert(x.tensor); });
  const auto fits_page = [&](TensorId tensor) { return tensors[tensor].padded_bytes() <= page_bytes(capabilities); };
  return bound.size() <= capabilities.storage_buffers && std::ranges::all_of(bound, fits_page);
}

}  // namespace

void fuse_prologues(Program& program, std::vector<std::size_t>& live, std::span<const DeviceTensor> tensors,
                    const Capabilities& capabilities) {
  const auto is_taker = [&](std::size_t index) { return program.operation(index).as<PrologueTaker>() != nullptr; };
  if (std::ranges::none_of(live, is_taker)) return;
  const std::vector<int> uses = program.use_counts();
  for (const std::size_t index : live) {
    Operation& operation = program.operation(index);
    if (!is_taker(index) || uses[operation.inputs[0].tensor] != 1) continue;
    const Operation* const before = program.producer(operation.inputs[0]);
    std::optional<Operation> fused =
        before != nullptr && is_only_epilogue(*before) ? with_prologue(operation, *before) : std::nullopt;
    if (fused && is_bound_at_once(*fused, tensors, capabilities)) operation = *std::move(fused);
  }
  live = program.live_operations();
}

}  // namespace hekla
