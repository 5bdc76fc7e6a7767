#include "backend/plan/plan.hpp"

#include "backend/plan/arena.hpp"
#include "backend/plan/storage.hpp"

namespace hekla {
namespace {

Encoding encode(const Program& program, const PlanOptions& options) {
  Encoding encoding{.tensors = choose_storage(program, options.precision)};
  for (const std::size_t index : program.live_operations()) {
    const Operation& operation = program.operation(index);
    Encoder encoder(operation, options.capabilities, encoding);
    try {
      operation.primitive->encode(encoder, operation);
    } catch (const Error& error) {
      if (operation.sources.empty()) throw;
      fail("{}: {}", describe(*operation.sources[0]), error.what());
    }
  }
  return encoding;
}

std::map<std::string_view, Value> written_among(std::map<std::string_view, Value> values, const Encoding& encoding) {
  std::vector<bool> written(encoding.tensors.size());
  for (const Dispatch& dispatch : encoding.dispatches) {
    for (const Binding& binding : dispatch.bindings)
      written[binding.tensor] = written[binding.tensor] || binding.written;
  }
  std::erase_if(values, [&](const auto& named) { return !written[named.second.tensor]; });
  return values;
}

// Inputs arrive at step 0, each level is a step, and outputs leave at the step after the last.
std::map<TensorId, Lifetime> lifetimes_of(const Plan& plan) {
  std::map<TensorId, Lifetime> lifetimes;
  const auto use = [&](TensorId tensor, std::size_t step) {
    const Lifetime fresh{.bytes = plan.encoding.tensors[tensor].padded_bytes(), .first = step};
    lifetimes.try_emplace(tensor, fresh).first->second.last = step;
  };
  for (std::size_t level = 0; level < plan.levels.size(); ++level) {
    for (const std::size_t index : plan.levels[level]) {
      for (const Binding& binding : plan.encoding.dispatches[index].bindings) use(binding.tensor, level + 1);
    }
  }
  for (const Value& x : plan.outputs) use(x.tensor, plan.levels.size() + 1);
  for (const auto& [name, x] : plan.observed) use(x.tensor, plan.levels.size() + 1);
  for (const Value& x : plan.inputs) {
    if (const auto used = lifetimes.find(x.tensor); used != lifetimes.end()) used->second.first = 0;
  }
  for (const Alarm& alarm : plan.encoding.alarms) lifetimes.erase(alarm.tensor);
  return lifetimes;
}

}  // namespace

Plan make_plan(Program& program, const Registry& registry, const PlanOptions& options) {
  for (const Pass& pass : registry.passes()) pass(program, options.capabilities);
  Plan plan{.encoding = encode(program, options), .inputs = program.inputs, .outputs = program.outputs};
  plan.levels = schedule(plan.encoding.dispatches);
  if (program.observed) plan.observed = written_among(*program.observed, plan.encoding);

  std::vector<TensorId> activations;
  std::vector<Lifetime> lifetimes;
  for (const auto& [tensor, lifetime] : lifetimes_of(plan)) {
    const bool scratch = tensor >= program.tensor_count();
    if (!scratch && program.slot(tensor).carried) continue;
    if (scratch || !program.slot(tensor).folded) {
      activations.push_back(tensor);
      lifetimes.push_back(lifetime);
      lifetimes.back().bytes += options.guard_bytes;
    } else if (lifetime.first <= plan.levels.size()) {
      plan.weights.push_back(tensor);
    }
  }
  const Arena arena = pack(lifetimes);
  for (std::size_t index = 0; index < activations.size(); ++index) {
    plan.arena_offsets[activations[index]] = arena.offsets[index];
  }
  plan.arena_bytes = arena.bytes;
  plan.live_bytes = peak_bytes(lifetimes);
  return plan;
}

}  // namespace hekla
