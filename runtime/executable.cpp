#include "runtime/executable.hpp"

#include <ranges>

#include "runtime/guards.hpp"

namespace hekla {

Executable::Executable(Plan plan, const Program& program, std::shared_ptr<Symbols> symbols, Boundary boundary,
                       const Gpu& gpu, Weights& weights, const Progress& progress, Phases& phases)
    : gpu_(gpu), boundary_(std::move(boundary)), plan_(std::move(plan)) {
  plan_.outputs.resize(plan_.outputs.size() - boundary_.handed_on.size());
  route_outputs(program);
  route_state(program);
  find_carried(program);
  symbols->freeze();
  symbols_ = std::move(symbols);
  phases.end("plan");

  std::vector<const vulkan::Shader*> shaders;
  shaders.reserve(plan_.encoding.dispatches.size());
  for (const Dispatch& dispatch : plan_.encoding.dispatches) shaders.push_back(&dispatch.shader);
  pipelines_ = gpu.pipelines->get(shaders, progress, [&] {
    weights_ = weights.place(program, plan_, progress);
    phases.end("weights");
  });
  for (Dispatch& dispatch : plan_.encoding.dispatches) dispatch.shader.source = nullptr;
  phases.end("compile");
}

bool Executable::is_bound(std::size_t output) const {
  const auto takes_it = [&](const StateUse& use) { return use.link.output == output; };
  return boundary_.last && std::ranges::any_of(boundary_.state, takes_it);
}

const Tensor* Executable::constant_output(std::size_t index) const {
  const auto found = constant_outputs_.find(index);
  return found == constant_outputs_.end() ? nullptr : &found->second;
}

void Executable::route_outputs(const Program& program) {
  std::vector<TensorId> fetched;
  for (std::size_t index = 0; index < plan_.outputs.size(); ++index) {
    const Value& x = plan_.outputs[index];
    if (program.slot(x.tensor).is_folded()) {
      // A copy, since it may be a view of a mapped file, which runs must not read.
      constant_outputs_[index] = program.evaluate({&x, 1})[0].clone();
    } else if (!is_bound(index) && !boundary_.on_device) {
      fetched.push_back(x.tensor);
    }
  }
  for (const Value& x : std::views::values(plan_.observed)) fetched.push_back(x.tensor);
  transfers_ = plan_transfers(program, plan_, boundary_.on_device ? std::span<const Value>() : plan_.inputs, fetched,
                              gpu_.validate ? Guards::bytes : 0);
}

void Executable::route_state(const Program& program) {
  for (std::size_t index = 0; index < boundary_.state.size(); ++index) {
    const StateUse& use = boundary_.state[index];
    const TensorId input = plan_.inputs[use.link.input].tensor;
    if (!program.slot(input).is_folded()) state_read_[input] = index;
    if (use.update == StateUse::Update::none) continue;

    const TensorId output = plan_.outputs[use.link.output].tensor;
    const auto result = transfers_.results.tensors.find(output);
    const bool goes_to_host = result != transfers_.results.tensors.end() && result->second.direct;
    if (!program.slot(output).is_folded() && !program.slot(output).producers.empty() && !goes_to_host) {
      state_written_.emplace(output, index);
    }
  }
}

void Executable::find_carried(const Program& program) {
  const auto note = [&](TensorId tensor) {
    if (tensor >= program.tensor_count() || !program.slot(tensor).is_carried()) return;
    if (!state_read_.contains(tensor) && !state_written_.contains(tensor)) carried_.insert(tensor);
  };
  for (const Dispatch& dispatch : plan_.encoding.dispatches) {
    for (const Binding& binding : dispatch.bindings) note(binding.tensor);
  }
  for (const Value& x : plan_.outputs) note(x.tensor);
}

std::optional<TensorId> Executable::appended_to(TensorId tensor) const {
  const auto found = state_read_.find(tensor);
  if (found == state_read_.end()) return std::nullopt;
  const StateUse& use = boundary_.state[found->second];
  return use.update == StateUse::Update::append ? std::optional(plan_.outputs[use.link.output].tensor) : std::nullopt;
}

vulkan::Range Executable::locate(TensorId tensor, const Places& places) const {
  const std::uint64_t size = plan_.encoding.tensors[tensor].padded_bytes();
  if (const auto found = weights_.find(tensor); found != weights_.end()) return found->second;
  if (const auto found = places.carried.find(tensor); found != places.carried.end()) return found->second;
  if (const auto found = state_read_.find(tensor); found != state_read_.end()) {
    return places.state[found->second].read.part(0, size);
  }
  if (const auto found = state_written_.find(tensor); found != state_written_.end()) {
    return places.state[found->second].written.part(0, size);
  }
  if (const auto found = transfers_.nearby.tensors.find(tensor); found != transfers_.nearby.tensors.end()) {
    return places.nearby.part(found->second.offset, size);
  }
  const auto result = transfers_.results.tensors.find(tensor);
  if (result != transfers_.results.tensors.end() && result->second.direct && !places.kept.contains(tensor)) {
    return places.results.part(result->second.offset, size);
  }
  const auto [buffer, offset] = plan_.arena_places.at(tensor);
  return places.arena[buffer].part(offset, size);
}

}  // namespace hekla
