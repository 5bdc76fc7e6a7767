#include "runtime/replay.hpp"

#include "backend/base/fail.hpp"
#include "backend/base/parallel.hpp"
#include "backend/execution/host_tensor.hpp"
#include "runtime/guards.hpp"

namespace hekla {

std::vector<double> Replay::time_dispatches(const SizeValues& sizes) const {
  const Plan& plan = executable_.plan();
  std::vector<std::size_t> order;
  for (const std::vector<std::size_t>& level : plan.levels) order.insert(order.end(), level.begin(), level.end());
  vulkan::Commands commands(pools_, order.size() + 1);
  Recorder recorder(executable_, recordings_.front().places, commands);
  recorder.copy_inputs();
  commands.timestamp();
  for (const std::size_t& index : order) {
    commands.barrier();
    recorder.dispatch({&index, 1});
    commands.timestamp();
  }
  recorder.open_parameters().write(sizes);
  commands.run();

  const std::vector<double> times = commands.timestamps();
  if (times.empty()) fail("{} has no timestamps", executable_.gpu().device.info().name);
  std::vector<double> seconds(plan.encoding.dispatches.size());
  for (std::size_t place = 0; place < order.size(); ++place) seconds[order[place]] += times[place + 1] - times[place];
  return seconds;
}

Replay::Recording& Replay::recording_for(const Places& places) {
  if (const auto found = std::ranges::find(recordings_, places, &Recording::places); found != recordings_.end()) {
    recordings_.splice(recordings_.begin(), recordings_, found);
    return *found;
  }
  auto commands = std::make_unique<vulkan::Commands>(pools_, 2);
  Recorder recorder(executable_, places, *commands);
  commands->timestamp();
  recorder.copy_inputs();
  recorder.dispatch_all();
  recorder.copy_outputs();
  commands->timestamp();
  commands->finish();
  submissions_ = commands->submissions();
  phases_.end("record");
  if (recordings_.size() == most_recordings) recordings_.pop_back();
  return recordings_.emplace_front(places, std::move(commands), std::move(recorder.open_parameters()),
                                   place_error_flags(executable_, places));
}

void Replay::forget(const vulkan::Buffer& buffer) {
  recordings_.remove_if([&](const Recording& recording) { return recording.places.use(buffer); });
}

std::optional<double> Replay::device_seconds() const {
  if (recordings_.empty() || !recordings_.front().timed) return std::nullopt;
  const std::vector<double> times = recordings_.front().commands->timestamps();
  return times.empty() ? std::nullopt : std::optional(times.back());
}

void Replay::send(std::span<const Tensor> inputs, const Places& places) const {
  const Transfers& transfers = executable_.transfers();
  for (std::size_t index = 0; const Value& x : executable_.plan().inputs) {
    const Tensor& input = inputs[index++];
    const bool nearby = transfers.nearby.tensors.contains(x.tensor);
    const Area& area = nearby ? transfers.nearby : transfers.staged;
    const auto transfer = area.tensors.find(x.tensor);
    if (transfer == area.tensors.end() || places.given.contains(x.tensor)) continue;
    copy_bytes(input.bytes(), transfer->second.within(nearby ? places.nearby : places.staged).mapped().data());
  }
}

void Replay::place_carried(Placement& carried, Places& places) {
  for (const TensorId tensor : executable_.handed_on()) {
    vulkan::Range& own = handed_on_[tensor];
    if (!own.buffer) {
      own = allocate(executable_.gpu().device, executable_.plan().encoding.tensors[tensor].padded_bytes(),
                     vulkan::Memory::device, "carried to a later segment");
    }
    carried[tensor] = own;
  }
  for (const TensorId tensor : executable_.carried()) places.carried[tensor] = carried.at(tensor);
}

Replay::Targets Replay::place_outputs(const Residents& residents, const SizeValues& sizes, Places& places) const {
  Targets targets;
  if (!residents.place_output || !executable_.boundary().last) return targets;
  const Plan& plan = executable_.plan();
  std::vector<TensorId> fetched;
  for (std::size_t index = 0; index < plan.outputs.size(); ++index) {
    if (executable_.constant_output(index) != nullptr) continue;
    const Value& y = plan.outputs[index];
    if (auto range = residents.place_output(index, plan.encoding.tensors[y.tensor].storage, sizes(y.shape))) {
      targets[index] = *std::move(range);
      places.kept.insert(y.tensor);
    } else {
      fetched.push_back(y.tensor);
    }
  }
  for (const TensorId tensor : fetched) places.kept.erase(tensor);
  return targets;
}

void Replay::run_between(const Residents& residents, const Targets& targets, const Recording& recording,
                         const std::function<void()>& checkpoint, const std::function<void()>& meanwhile) const {
  const Plan& plan = executable_.plan();
  const auto own = [&](const Value& x, const vulkan::Range& callers) {
    return executable_.locate(x.tensor, recording.places).part(0, callers.size);
  };
  std::optional<vulkan::Commands> before;
  std::optional<vulkan::Commands> after;
  for (const auto& [index, input] : residents.inputs) {
    if (!plan.arena_places.contains(plan.inputs[index].tensor)) continue;
    (before ? *before : before.emplace(pools_)).copy(input.range, own(plan.inputs[index], input.range));
  }
  if (before) before->wait_for_all();
  if (!targets.empty()) after.emplace(pools_).wait_for_all();
  for (const auto& [index, range] : targets) after.value().copy(own(plan.outputs[index], range), range);
  recording.commands->run(checkpoint, meanwhile, before ? &*before : nullptr, after ? &*after : nullptr);
}

std::vector<Tensor> Replay::run(std::span<const Tensor> inputs, const SizeValues& sizes, Places places,
                                Placement& carried, Workspace& workspace, const std::function<void()>& checkpoint,
                                const std::function<void()>& meanwhile, const Residents& residents) {
  const Plan& plan = executable_.plan();
  const Transfers& transfers = executable_.transfers();
  for (std::size_t index = 0; index < plan.inputs.size(); ++index) {
    const TensorId tensor = plan.inputs[index].tensor;
    if (!transfers.staged.tensors.contains(tensor)) continue;
    if (residents.inputs.contains(index)) places.given[tensor] = {};
    if (auto mapped = workspace.find_mapped(inputs[index].bytes())) places.given[tensor] = *std::move(mapped);
  }
  const Targets targets = place_outputs(residents, sizes, places);
  place_carried(carried, places);
  const std::shared_ptr<const void> loan = executable_.boundary().last ? workspace.lend(transfers, places) : nullptr;
  workspace.reserve(plan, transfers, places);

  Recording& recording = recording_for(places);
  recording.parameters.write(sizes);
  send(inputs, places);
  std::optional<Guards> guards;
  if (executable_.gpu().validate) guards.emplace(executable_.gpu().device, plan, places, transfers.results);
  reset_error_flags(recording.error_flags);
  recording.timed = false;
  run_between(residents, targets, recording, checkpoint, meanwhile);
  recording.timed = true;
  if (guards) guards->check();
  phases_.end("run");
  check_error_flags(recording.error_flags);

  std::vector<Tensor> outputs(plan.outputs.size());
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    if (executable_.is_bound(index) || targets.contains(index)) continue;
    const Value& x = plan.outputs[index];
    const Tensor* const constant = executable_.constant_output(index);
    outputs[index] = constant == nullptr ? fetch(x.tensor, sizes(x.shape), loan) : constant->clone();
  }
  return outputs;
}

Tensor Replay::fetch(TensorId tensor, const Shape& shape, const std::shared_ptr<const void>& owner) const {
  const DataType type = executable_.plan().encoding.tensors[tensor].storage;
  const vulkan::Range& results = recordings_.front().places.results;
  const Area& area = executable_.transfers().results;
  const std::span<const std::byte> bytes =
      area.tensors.at(tensor).within(results).mapped().first(size_of(type, element_count(shape)));
  return owner && is_worth_lending(bytes.size(), results.size, area.tensors.size())
             ? Tensor(type, shape, bytes, owner)
             : Tensor::of(type, shape, std::vector(bytes.begin(), bytes.end()));
}

Tensors Replay::observed() const {
  const Plan& plan = executable_.plan();
  Tensors values;
  for (const auto& [name, x] : plan.observed) {
    values.emplace(name, read_view(fetch(x.tensor, {plan.encoding.tensors[x.tensor].count}, nullptr), x));
  }
  return values;
}

}  // namespace hekla
