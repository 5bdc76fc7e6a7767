#include "runtime/replay.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "backend/execution/host_tensor.hpp"
#include "runtime/guards.hpp"

namespace hekla {
namespace {

// One core cannot fill the memory's bandwidth, but a thread is worth starting only for this much.
constexpr std::size_t bytes_per_thread = std::size_t{2} << 20;

void copy_bytes(std::span<const std::byte> from, std::byte* to) {
  const std::size_t parts = from.size() / bytes_per_thread;
  if (parts < 2) {
    std::ranges::copy(from, to);
    return;
  }
  for_each_in_parallel(parts, [&](std::size_t part) {
    const std::size_t start = part * bytes_per_thread;
    std::ranges::copy(from.subspan(start, part + 1 == parts ? std::dynamic_extent : bytes_per_thread), to + start);
  });
}

vulkan::Range part_of(const vulkan::Range& area, const Transfer& transfer) {
  return area.part(transfer.offset, transfer.size);
}

double submission_limit(const SessionOptions& options, const DeviceInfo& device) {
  // A quarter of the time after which desktop drivers reset a GPU.
  constexpr double usual = 0.5;
  return options.submission_seconds.value_or(device.kind == DeviceKind::cpu ? std::numeric_limits<double>::infinity()
                                                                            : usual);
}

void reset(const PlacedAlarm& alarm) { std::ranges::fill(alarm.word.mapped(), std::byte{0}); }

}  // namespace

void check_alarms(std::span<const PlacedAlarm> alarms) {
  const auto raised =
      std::ranges::find_if(alarms, [](const PlacedAlarm& alarm) { return alarm.word.mapped()[0] != std::byte{0}; });
  if (raised == alarms.end()) return;
  std::ranges::for_each(alarms, reset);
  throw Error(raised->message);
}

Replay::Replay(Program& program, Boundary boundary, const Registry& registry, const Gpu& gpu, Weights& weights,
               std::shared_ptr<vulkan::Pools> pools, const SessionOptions& options, Phases& phases)
    : gpu_(gpu),
      phases_(phases),
      pools_(std::move(pools)),
      submission_seconds_(boundary.on_device ? std::numeric_limits<double>::infinity()
                                             : submission_limit(options, gpu.device.info())),
      plan_(make_plan(program, registry,
                      {.capabilities = gpu.capabilities,
                       .precision = options.precision,
                       .storage = options.storage,
                       .guard_bytes = gpu.validate ? Guards::bytes : 0,
                       .submission_seconds = submission_seconds_})),
      last_(boundary.last),
      placed_(std::move(boundary.carried)),
      links_(std::move(boundary.links)) {
  phases_.end("plan");
  const Progress progress = [&](std::string_view task, std::size_t done, std::size_t total) {
    if (options.progress) options.progress(task, done, total);
    program.checkpoint();
  };
  placed_.merge(weights.place(program, plan_, progress));
  phases_.end("weights");
  if (!last_) plan_.outputs.resize(1);
  std::vector<const vulkan::Shader*> shaders;
  shaders.reserve(plan_.encoding.dispatches.size());
  for (const Dispatch& dispatch : plan_.encoding.dispatches) shaders.push_back(&dispatch.shader);
  pipelines_ = gpu.pipelines->get(shaders, progress);
  for (Dispatch& dispatch : plan_.encoding.dispatches) dispatch.shader.source = nullptr;
  phases_.end("compile");
  route_outputs(program, boundary.on_device);
}

bool Replay::is_bound(std::size_t output) const {
  return last_ && std::ranges::find(links_, output, &Link::output) != links_.end();
}

const Tensor* Replay::constant_output(std::size_t index) const {
  const auto found = constant_outputs_.find(index);
  return found == constant_outputs_.end() ? nullptr : &found->second;
}

void Replay::route_outputs(const Program& program, bool on_device) {
  std::vector<TensorId> fetched;
  for (std::size_t index = 0; index < plan_.outputs.size(); ++index) {
    const Value& x = plan_.outputs[index];
    if (program.slot(x.tensor).folded) {
      // A copy, since it may be a view of a mapped file, which runs must not read.
      constant_outputs_[index] = program.evaluate({&x, 1})[0].clone();
    } else if (!is_bound(index) && !on_device) {
      fetched.push_back(x.tensor);
    }
  }
  for (const Value& x : std::views::values(plan_.observed)) fetched.push_back(x.tensor);
  transfers_ = plan_transfers(program, plan_, on_device ? std::span<const Value>() : plan_.inputs, fetched,
                              gpu_.validate ? Guards::bytes : 0);

  for (std::size_t index = 0; index < links_.size(); ++index) {
    const TensorId input = plan_.inputs[links_[index].input].tensor;
    if (!program.slot(input).folded) state_read_[input] = index;
    if (!last_) continue;
    const TensorId output = plan_.outputs[links_[index].output].tensor;
    const bool computed = !program.slot(output).producers.empty() && !placed_.contains(output);
    const auto result = transfers_.results.tensors.find(output);
    if (computed && (result == transfers_.results.tensors.end() || !result->second.direct)) {
      state_written_.emplace(output, index);
    }
  }
}

vulkan::Range Replay::locate(TensorId tensor, const Places& places) const {
  const std::uint64_t size = plan_.encoding.tensors[tensor].padded_bytes();
  if (const auto found = placed_.find(tensor); found != placed_.end()) return found->second;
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
  if (result != transfers_.results.tensors.end() && result->second.direct) {
    return places.results.part(result->second.offset, size);
  }
  return places.arena.part(plan_.arena_offsets.at(tensor), size);
}

std::vector<vulkan::Bound> Replay::resources_of(const Dispatch& dispatch, const Places& places) const {
  const std::uint64_t page = page_bytes(gpu_.capabilities);
  std::vector<vulkan::Bound> resources;
  for (std::uint32_t index = 0; index < dispatch.bindings.size(); ++index) {
    const Binding& binding = dispatch.bindings[index];
    if (!binding.declared) continue;
    vulkan::Bound& bound =
        resources.emplace_back(dispatch.places.empty() ? vulkan::Place{0, index} : dispatch.places[index]);
    const DeviceTensor& tensor = plan_.encoding.tensors[binding.tensor];
    if (tensor.image) {
      bound.image = places.images[plan_.images.places.at(binding.tensor)];
    } else {
      const vulkan::Range whole = locate(binding.tensor, places);
      // A user's shader may ask for the length of its array.
      const std::uint64_t size = dispatch.shader.foreign && tensor.count > 0 ? tensor.bytes() : whole.size;
      bound.range = whole.part(binding.start, std::min(page, size - binding.start));
    }
  }
  return resources;
}

void Replay::record_dispatch(vulkan::Commands& commands, std::size_t index, const Places& places,
                             Recorded& recorded) const {
  const Dispatch& dispatch = plan_.encoding.dispatches[index];
  const auto prepare = [&](std::span<const std::uint32_t> parameters, std::array<std::uint32_t, 3> workgroups) {
    std::vector<vulkan::Bound> resources = resources_of(dispatch, places);
    return in_context(dispatch.shader.name, [&] {
      if (dispatch.canvas) return commands.prepare(pipelines_[index], resources, *dispatch.canvas, dispatch.label);
      return commands.prepare(pipelines_[index], std::move(resources), parameters, workgroups, dispatch.label);
    });
  };
  // The rows of one dispatch are prepared together, and so have consecutive numbers.
  std::optional<std::size_t>& first = recorded.numbers[index];
  const std::uint32_t rows = dispatch.shader.row_by_row ? dispatch.workgroups[1] : 1;
  if (!first && dispatch.shader.row_by_row) {
    std::vector<std::uint32_t> parameters = dispatch.parameters;
    for (parameters.push_back(0); parameters.back() < rows; ++parameters.back()) {
      first = prepare(parameters, {dispatch.workgroups[0], 1, 1}) - parameters.back();
    }
  }
  if (!first) first = prepare(dispatch.parameters, dispatch.workgroups);
  for (std::uint32_t row = 0; row < rows; ++row) {
    if (recorded.pacer.begins_submission(dispatch.row_seconds)) commands.divide();
    if (gpu_.validate && row > 0) commands.barrier();
    commands.record(*first + row);
  }
}

void Replay::record_level(vulkan::Commands& commands, std::span<const std::size_t> level, const Places& places,
                          Recorded& recorded) const {
  std::set<TensorId> written;
  for (const std::size_t index : level) {
    const Dispatch& dispatch = plan_.encoding.dispatches[index];
    // The validation layers see whole bindings, and can take writes to different elements of one for a race.
    const auto again = [&](const Binding& binding) {
      return binding.written && !written.insert(binding.tensor).second;
    };
    if (gpu_.validate && std::ranges::count_if(dispatch.bindings, again) > 0) commands.barrier();
    record_dispatch(commands, index, places, recorded);
  }
}

Replay::Recorded Replay::start_recording() const {
  return {std::vector<std::optional<std::size_t>>(plan_.encoding.dispatches.size()), Pacer(submission_seconds_)};
}

void Replay::record_levels(vulkan::Commands& commands, const Places& places) const {
  Recorded recorded = start_recording();
  for (const std::vector<std::size_t>& level : plan_.levels) {
    commands.barrier();
    record_level(commands, level, places, recorded);
  }
  commands.barrier();
}

Places Replay::reserve(Workspace& workspace) const {
  Places places;
  workspace.reserve(plan_, transfers_, places);
  return places;
}

std::vector<PlacedAlarm> Replay::place_alarms(const Places& places) const {
  std::vector<PlacedAlarm> alarms;
  for (const Alarm& alarm : plan_.encoding.alarms) {
    reset(alarms.emplace_back(part_of(places.results, transfers_.results.tensors.at(alarm.tensor)), alarm.message));
  }
  return alarms;
}

void Replay::record_inputs(vulkan::Commands& commands, const Places& places) const {
  for (const auto& [tensor, transfer] : transfers_.staged.tensors) {
    const auto given = places.given.find(tensor);
    commands.copy(given == places.given.end() ? part_of(places.staged, transfer) : given->second,
                  locate(tensor, places));
  }
}

void Replay::record_outputs(vulkan::Commands& commands, const Places& places) const {
  const auto whole = [&](TensorId tensor) {
    return locate(tensor, places).part(0, plan_.encoding.tensors[tensor].bytes());
  };
  for (const auto& [tensor, transfer] : transfers_.results.tensors) {
    if (!transfer.direct) commands.copy(whole(tensor), part_of(places.results, transfer));
  }
  for (std::size_t index = 0; last_ && index < links_.size(); ++index) {
    if (constant_outputs_.contains(links_[index].output)) continue;
    const vulkan::Range made = whole(plan_.outputs[links_[index].output].tensor);
    if (made.buffer != places.state[index].written.buffer) commands.copy(made, places.state[index].written);
  }
}

std::vector<double> Replay::time_dispatches() const {
  const Places& places = recordings_.front().places;
  std::vector<std::size_t> order;
  for (const std::vector<std::size_t>& level : plan_.levels) order.insert(order.end(), level.begin(), level.end());
  vulkan::Commands commands(pools_, order.size() + 1);
  Recorded recorded = start_recording();
  record_inputs(commands, places);
  commands.timestamp();
  for (const std::size_t& index : order) {
    commands.barrier();
    record_level(commands, {&index, 1}, places, recorded);
    commands.timestamp();
  }
  commands.run();
  const std::vector<double> times = commands.timestamps();
  if (times.empty()) fail("{} has no timestamps", gpu_.device.info().name);
  std::vector<double> seconds(recorded.numbers.size());
  for (std::size_t place = 0; place < order.size(); ++place) seconds[order[place]] += times[place + 1] - times[place];
  return seconds;
}

Replay::Recording& Replay::recording_for(const Places& places) {
  if (const auto found = std::ranges::find(recordings_, places, &Recording::places); found != recordings_.end()) {
    recordings_.splice(recordings_.begin(), recordings_, found);
    return *found;
  }
  auto commands = std::make_unique<vulkan::Commands>(pools_, 2);
  commands->timestamp();
  record_inputs(*commands, places);
  record_levels(*commands, places);
  record_outputs(*commands, places);
  commands->timestamp();
  commands->finish();
  submissions_ = commands->submissions();
  phases_.end("record");
  if (recordings_.size() == most_recordings) recordings_.pop_back();
  return recordings_.emplace_front(places, std::move(commands), place_alarms(places));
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
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const TensorId tensor = plan_.inputs[index].tensor;
    const bool nearby = transfers_.nearby.tensors.contains(tensor);
    const Area& area = nearby ? transfers_.nearby : transfers_.staged;
    const auto transfer = area.tensors.find(tensor);
    if (transfer == area.tensors.end() || places.given.contains(tensor)) continue;
    copy_bytes(inputs[index].bytes(),
               part_of(nearby ? places.nearby : places.staged, transfer->second).mapped().data());
  }
}

std::vector<Tensor> Replay::run(std::span<const Tensor> inputs, std::vector<StatePlace> state, Workspace& workspace,
                                const std::function<void()>& checkpoint, const std::function<void()>& meanwhile) {
  Places places{.state = std::move(state)};
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const TensorId tensor = plan_.inputs[index].tensor;
    if (!transfers_.staged.tensors.contains(tensor)) continue;
    if (auto mapped = workspace.find_mapped(inputs[index].bytes())) places.given[tensor] = *std::move(mapped);
  }
  const std::shared_ptr<const void> loan = last_ ? workspace.lend(transfers_, places) : nullptr;
  workspace.reserve(plan_, transfers_, places);
  Recording& recording = recording_for(places);
  send(inputs, places);

  std::optional<Guards> guards;
  if (gpu_.validate) guards.emplace(gpu_.device, plan_, places, transfers_.results);
  std::ranges::for_each(recording.alarms, reset);
  recording.timed = false;
  recording.commands->run(checkpoint, meanwhile);
  recording.timed = true;
  if (guards) guards->check();
  phases_.end("run");
  check_alarms(recording.alarms);

  std::vector<Tensor> outputs(plan_.outputs.size());
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const Value& x = plan_.outputs[index];
    const Tensor* const constant = constant_output(index);
    if (!is_bound(index)) outputs[index] = constant == nullptr ? fetch(x.tensor, x.shape, loan) : constant->clone();
  }
  return outputs;
}

Tensor Replay::fetch(TensorId tensor, const Shape& shape, const std::shared_ptr<const void>& owner) const {
  const DataType type = plan_.encoding.tensors[tensor].storage;
  const vulkan::Range& results = recordings_.front().places.results;
  const std::span<const std::byte> bytes = part_of(results, transfers_.results.tensors.at(tensor)).mapped();
  return owner && is_worth_lending(bytes.size(), results.size, transfers_.results.tensors.size())
             ? Tensor(type, shape, bytes, owner)
             : Tensor::of(type, shape, std::vector(bytes.begin(), bytes.end()));
}

Tensors Replay::observed() const {
  Tensors values;
  for (const auto& [name, x] : plan_.observed) {
    values.emplace(name, read_view(fetch(x.tensor, {plan_.encoding.tensors[x.tensor].count}, nullptr), x));
  }
  return values;
}

}  // namespace hekla
