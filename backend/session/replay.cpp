#include "backend/session/replay.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "backend/execution/host_tensor.hpp"
#include "backend/plan/storage.hpp"
#include "backend/session/guards.hpp"

namespace hekla {

Replay::Replay(Program& program, std::size_t returned, Placement carried, const Registry& registry, const Gpu& gpu,
               Weights& weights, const SessionOptions& options)
    : gpu_(gpu),
      plan_(make_plan(program, registry,
                      {.capabilities = gpu.capabilities,
                       .precision = options.precision,
                       .guard_bytes = gpu.validate ? Guards::bytes : 0})),
      placed_(std::move(carried)) {
  placed_.merge(weights.place(program, plan_, options.progress));
  plan_.outputs.resize(returned);
  std::vector<const vulkan::Shader*> shaders;
  shaders.reserve(plan_.encoding.dispatches.size());
  for (const Dispatch& dispatch : plan_.encoding.dispatches) shaders.push_back(&dispatch.shader);
  pipelines_ = gpu.pipelines->get(shaders, options.progress);
  for (Dispatch& dispatch : plan_.encoding.dispatches) dispatch.shader = {};

  const std::vector<DeviceTensor>& tensors = plan_.encoding.tensors;
  for (const Value& x : plan_.inputs) {
    if (plan_.arena_offsets.contains(x.tensor)) stage(inputs_, x.tensor, tensors[x.tensor].bytes());
  }
  for (std::size_t index = 0; index < plan_.outputs.size(); ++index) {
    const Value& x = plan_.outputs[index];
    if (!program.slot(x.tensor).folded) {
      stage(outputs_, x.tensor, tensors[x.tensor].bytes());
    } else {
      constant_outputs_[index] = program.evaluate({&x, 1})[0];
    }
  }
  for (const Value& x : std::views::values(plan_.observed)) stage(outputs_, x.tensor, tensors[x.tensor].bytes());
  for (const Alarm& alarm : plan_.encoding.alarms) stage(alarms_, alarm.tensor, tensors[alarm.tensor].padded_bytes());
}

void Replay::stage(Staging& staging, TensorId tensor, std::uint64_t size) {
  if (staging.try_emplace(tensor, staging_bytes_, size).second) staging_bytes_ += round_up(size, binding_alignment);
}

vulkan::Range Replay::locate(TensorId tensor, const Workspace& workspace) const {
  const std::uint64_t size = plan_.encoding.tensors[tensor].padded_bytes();
  if (const auto found = plan_.arena_offsets.find(tensor); found != plan_.arena_offsets.end()) {
    return workspace.arena.part(found->second, size);
  }
  if (const auto found = placed_.find(tensor); found != placed_.end()) return found->second;
  return workspace.staging.part(alarms_.at(tensor).offset, size);
}

void Replay::record_level(vulkan::Commands& commands, std::span<const std::size_t> level,
                          const Workspace& workspace) const {
  const std::uint64_t page = page_bytes(gpu_.capabilities);
  std::set<TensorId> written;
  for (const std::size_t index : level) {
    const Dispatch& dispatch = plan_.encoding.dispatches[index];
    std::vector<vulkan::Range> ranges;
    for (const Binding& binding : dispatch.bindings) {
      const vulkan::Range whole = locate(binding.tensor, workspace);
      ranges.push_back(whole.part(binding.page * page, std::min(page, whole.size - binding.page * page)));
      // The validation layers see whole bindings, and can take writes to different elements of one for a race.
      if (gpu_.validate && binding.written && !written.insert(binding.tensor).second) commands.barrier();
    }
    commands.dispatch(pipelines_[index], ranges, dispatch.parameters, dispatch.workgroups);
  }
}

void Replay::record_inputs(vulkan::Commands& commands, const Workspace& workspace) const {
  for (const auto& [tensor, staged] : inputs_) {
    commands.copy(workspace.staging.part(staged.offset, staged.size), locate(tensor, workspace));
  }
}

std::vector<double> Replay::time_dispatches(const Workspace& workspace) const {
  std::vector<std::size_t> order;
  for (const std::vector<std::size_t>& level : plan_.levels) order.insert(order.end(), level.begin(), level.end());
  vulkan::Commands commands(gpu_.device, order.size() + 1);
  record_inputs(commands, workspace);
  commands.timestamp();
  for (const std::size_t& index : order) {
    commands.barrier();
    record_level(commands, {&index, 1}, workspace);
    commands.timestamp();
  }
  commands.run();
  const std::vector<double> times = commands.timestamps();
  if (times.empty()) fail("{} has no timestamps", gpu_.device.info().name);
  std::vector<double> seconds(order.size());
  for (std::size_t place = 0; place < order.size(); ++place) seconds[order[place]] = times[place + 1] - times[place];
  return seconds;
}

void Replay::record(const Workspace& workspace) {
  auto commands = std::make_unique<vulkan::Commands>(gpu_.device, 2);
  commands->timestamp();
  record_inputs(*commands, workspace);
  for (const std::vector<std::size_t>& level : plan_.levels) {
    commands->barrier();
    record_level(*commands, level, workspace);
  }
  commands->barrier();
  for (const auto& [tensor, staged] : outputs_) {
    commands->copy(locate(tensor, workspace).part(0, staged.size), workspace.staging.part(staged.offset, staged.size));
  }
  commands->timestamp();
  commands_ = std::move(commands);
}

std::optional<double> Replay::device_seconds() const {
  const std::vector<double> times = commands_ ? commands_->timestamps() : std::vector<double>();
  return times.empty() ? std::nullopt : std::optional(times.back());
}

std::vector<Tensor> Replay::run(std::span<const Tensor> inputs, const Workspace& workspace) {
  if (!commands_) record(workspace);
  const auto mapped = [&](const Staged& staged) {
    return workspace.staging.mapped().subspan(staged.offset, staged.size);
  };
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const auto staged = inputs_.find(plan_.inputs[index].tensor);
    if (staged == inputs_.end()) continue;
    const Tensor sent = convert(inputs[index], transfer_type(inputs[index].type()));
    std::ranges::copy(sent.bytes(), mapped(staged->second).begin());
  }
  for (const Staged& alarm : std::views::values(alarms_)) std::ranges::fill(mapped(alarm), std::byte{0});

  std::optional<Guards> guards;
  if (gpu_.validate) guards.emplace(gpu_.device, plan_, workspace.arena);
  commands_->run();
  if (guards) guards->check();
  for (const Alarm& alarm : plan_.encoding.alarms) {
    if (mapped(alarms_.at(alarm.tensor))[0] != std::byte{0}) throw Error(alarm.message);
  }

  std::vector<Tensor> outputs;
  for (const Value& x : plan_.outputs) {
    outputs.push_back(outputs_.contains(x.tensor) ? fetch(x.tensor, x.shape, workspace)
                                                  : constant_outputs_.at(outputs.size()));
  }
  return outputs;
}

Tensor Replay::fetch(TensorId tensor, const Shape& shape, const Workspace& workspace) const {
  const Staged& staged = outputs_.at(tensor);
  const std::span<const std::byte> bytes = workspace.staging.part(staged.offset, staged.size).mapped();
  return Tensor::of(plan_.encoding.tensors[tensor].storage, shape, std::vector(bytes.begin(), bytes.end()));
}

Tensors Replay::observed(const Workspace& workspace) const {
  Tensors values;
  for (const auto& [name, x] : plan_.observed) {
    values.emplace(name, read_view(fetch(x.tensor, {plan_.encoding.tensors[x.tensor].count}, workspace), x));
  }
  return values;
}

}  // namespace hekla
