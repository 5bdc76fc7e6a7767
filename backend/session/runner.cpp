#include "backend/session/runner.hpp"

#include "backend/execution/host_tensor.hpp"
#include "backend/plan/lowering.hpp"
#include "backend/plan/storage.hpp"

namespace hekla {

bool Runner::Entry::fits(std::span<const Tensor> inputs) const {
  return std::ranges::equal(shapes, inputs, {}, {}, &Tensor::shape) &&
         std::ranges::all_of(
             asked, [&](const auto& value) { return std::ranges::equal(value.second, inputs[value.first].bytes()); });
}

Runner::Entry Runner::plan_for(std::span<const Tensor> inputs) {
  Entry entry;
  Program program;
  for (const Tensor& input : inputs) {
    entry.shapes.push_back(input.shape());
    program.add_input(input.type(), input.shape());
  }
  program.ask = [&](const Value& x) {
    const std::size_t index = std::ranges::find(program.inputs, x.tensor, &Value::tensor) - program.inputs.begin();
    if (index == inputs.size()) fail("a shape or a branch that depends on computed data is not supported");
    entry.asked[index].assign(inputs[index].bytes().begin(), inputs[index].bytes().end());
    return read_view(Tensor::of(x.type, inputs[index].shape(), entry.asked[index]), x);
  };
  program.outputs = lower(graph_, program.inputs, registry_, program);
  entry.replay = std::make_unique<Replay>(program, registry_, gpu_, weights_, options_);
  ++plans_made_;
  return entry;
}

void Runner::reserve(vulkan::Range& range, std::uint64_t bytes, vulkan::Memory memory) {
  if (range.buffer && range.size >= bytes) return;
  for (const Entry& entry : entries_) entry.replay->forget_recording();
  range = {};
  range = allocate(gpu_.device, bytes, memory);
}

std::vector<Tensor> Runner::run(std::span<const Tensor> inputs) {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) { return entry.fits(inputs); });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
  } else {
    entries_.push_front(plan_for(inputs));
    if (entries_.size() > most_plans) entries_.pop_back();
  }
  Replay& replay = *entries_.front().replay;
  reserve(workspace_.arena, replay.plan().arena_bytes, vulkan::Memory::device);
  reserve(workspace_.staging, replay.staging_bytes(), vulkan::Memory::host);
  std::vector<Tensor> transferred;
  for (const Tensor& input : inputs) transferred.push_back(convert(input, transfer_type(input.type())));
  return replay.run(transferred, workspace_);
}

RunStatistics Runner::statistics() const {
  RunStatistics statistics{.weight_bytes = weights_.bytes(), .activation_bytes = workspace_.arena.size};
  if (const vulkan::Commands* const commands = entries_.empty() ? nullptr : entries_.front().replay->commands()) {
    statistics.dispatches = commands->dispatches();
    statistics.submits = 1;
    if (const std::vector<double> times = commands->timestamps(); !times.empty())
      statistics.device_seconds = times.back();
  }
  return statistics;
}

std::vector<Tensor> run_reference(const Graph& graph, const Registry& registry, std::span<const Tensor> inputs) {
  Program program;
  Values given;
  for (const Tensor& input : inputs) given.push_back(program.add_constant(input));
  std::vector<Tensor> outputs = program.evaluate(lower(graph, given, registry, program));
  // An output may be a view of an input, whose bytes the caller is free to reuse.
  for (Tensor& output : outputs) {
    output = Tensor::of(output.type(), output.shape(), std::vector(output.bytes().begin(), output.bytes().end()));
  }
  return outputs;
}

}  // namespace hekla
