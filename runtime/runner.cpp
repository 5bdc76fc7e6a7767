#include "runtime/runner.hpp"

#include <algorithm>

#include "backend/execution/host_tensor.hpp"
#include "backend/plan/lowering.hpp"
#include "runtime/capacity.hpp"
#include "runtime/node_patterns.hpp"

namespace hekla {
namespace {

/// The elements that `x` shows of an input, all of whose bytes are noted in `kept`.
Tensor answer_from(const Tensor& input, const Value& x, std::vector<std::byte>& kept) {
  kept.assign(input.bytes().begin(), input.bytes().end());
  return read_view(Tensor::of(x.type, input.shape(), kept), x);
}

}  // namespace

void check_cancellation(const std::stop_token& stop, const std::function<bool()>& is_interrupted) {
  if (stop.stop_requested() || (is_interrupted && is_interrupted()))
    throw Error("the run was cancelled", Cause::cancelled);
}

Runner::Runner(const Graph& graph, const Registry& registry, Gpu gpu, SessionOptions options)
    : graph_(&graph),
      registry_(registry),
      gpu_(std::move(gpu)),
      options_(std::move(options)),
      fp32_nodes_(matching_nodes(graph, options_.keep_fp32)),
      weights_(gpu_.device),
      workspace_(gpu_.device, [this](const vulkan::Buffer& buffer) { retire(buffer); }),
      pools_(make_pools(gpu_.device)),
      state_(gpu_.device, pools_, [this](const vulkan::Buffer& buffer) { retire(buffer); }) {}

void Runner::use(const Graph& graph) {
  if (graph_ != &graph) fp32_nodes_ = matching_nodes(graph, options_.keep_fp32);
  graph_ = &graph;
}

void Runner::bind(const Link& link, const Tensor& value) {
  steps_.clear();
  segments_.clear();
  refused_count_ = 0;
  state_.bind(link, value);
}

std::shared_ptr<const Runner::Segment> Runner::find_next(std::span<const Tensor> inputs) {
  const auto same_value = [&](const auto& asked) {
    return std::ranges::equal(asked.second, inputs[asked.first].bytes());
  };
  const auto found = std::ranges::find_if(segments_, [&](const std::shared_ptr<const Segment>& segment) {
    const bool follows = steps_.empty()
                             ? segment->previous == 0
                             : segment->previous == steps_.back().segment->number &&
                                   std::ranges::equal(segment->previous_answer, steps_.back().results[0].bytes());
    return follows && segment->graph == graph_ &&
           (segment->growth ? missing_positions(*segment->growth, segment->shapes, shapes_).has_value()
                            : segment->shapes == shapes_) &&
           std::ranges::all_of(segment->asked, same_value);
  });
  if (found == segments_.end()) return nullptr;
  segments_.splice(segments_.begin(), segments_, found);
  return segments_.front();
}

Program Runner::blank_program() const {
  Program program;
  program.fp32_nodes = fp32_nodes_;
  return program;
}

Replay Runner::plan_on_device(Program& program) {
  return {program, {.on_device = true}, registry_, gpu_, weights_, pools_, options_, phases_};
}

Program Runner::start_program(std::span<const Tensor> inputs, std::span<const Shape> shapes) const {
  std::vector<DataType> types;
  for (const Tensor& input : inputs) types.push_back(input.type());
  for (std::size_t index = 0; index < state_.links().size(); ++index)
    types[state_.links()[index].input] = state_.type(index);
  Program program = blank_program();
  for (std::size_t index = 0; index < shapes.size(); ++index) program.add_input(types[index], shapes[index]);
  for (const Link& link : state_.links()) {
    Slot& slot = program.slot(program.inputs[link.input].tensor);
    slot.carried = !slot.folded;
  }
  program.chance = program.add_input(inputs.back().type(), inputs.back().shape());
  if (observing_) program.observed.emplace();
  program.checkpoint = checkpoint_;
  return program;
}

bool Runner::state_may_grow() const {
  const std::int64_t count = state_.count();
  return !state_.links().empty() && (count < refused_count_ || count >= 2 * refused_count_);
}

void Runner::plan_run(std::span<const Tensor> inputs) {
  check_files(*graph_);
  try {
    steps_.empty() && state_may_grow() ? plan_for_capacity(inputs) : plan_rest(inputs);
  } catch (const Error&) {
    check_files(*graph_);
    throw;
  }
}

void Runner::plan_for_capacity(std::span<const Tensor> inputs) {
  const std::int64_t count = state_.count();
  std::map<std::size_t, Bytes> asked;
  std::optional<GrowingProgram> made = lower_for_capacity(
      {.graph = *graph_,
       .registry = registry_,
       .links = state_.links(),
       .shapes = shapes_,
       .precision = options_.precision,
       .start = [&](std::span<const Shape> shapes) { return start_program(inputs, shapes); },
       .ask = [&](std::size_t index, const Value& x) { return answer_from(inputs[index], x, asked[index]); }});
  if (made) {
    add_segment({.asked = asked, .last = true, .growth = std::move(made->growth)}, made->program, inputs);
  } else {
    plan_rest(inputs);
    refused_count_ = count;
  }
}

void Runner::plan_rest(std::span<const Tensor> inputs) {
  Program program = start_program(inputs, shapes_);
  std::map<std::size_t, Bytes> asked;
  // Lowering is deterministic, so the same answers bring the same questions and the same tensor ids.
  std::size_t questions = 0;
  program.ask = [&](const Value& x) {
    const std::size_t index = std::ranges::find(program.inputs, x.tensor, &Value::tensor) - program.inputs.begin();
    if (index < inputs.size() && !program.slot(x.tensor).carried) return answer_from(inputs[index], x, asked[index]);
    Program so_far = cut(program, x);
    if (questions == steps_.size()) add_segment({.asked = asked}, so_far, inputs);
    return steps_[questions++].results[0];
  };
  program.outputs = lower(*graph_, std::span(program.inputs).first(inputs.size() - 1), registry_, program, wirings_);
  add_segment({.asked = asked, .last = true}, program, inputs);
}

void Runner::add_segment(Segment segment, Program& program, std::span<const Tensor> inputs) {
  segment.number = ++plans_made_;
  segment.graph = graph_;
  for (const Value& x : std::span(program.inputs).first(shapes_.size())) segment.shapes.push_back(x.shape);
  for (std::size_t index = 0; segment.last && index < state_.links().size(); ++index) {
    const std::size_t output = state_.links()[index].output;
    if (program.outputs[output].type != state_.type(index)) {
      fail("output \"{}\" is {}, and the input that it is bound to is {}", graph_->outputs[output].name,
           name_of(program.outputs[output].type), name_of(state_.type(index)));
    }
  }
  if (!steps_.empty()) {
    const std::span<const std::byte> answer = steps_.back().results[0].bytes();
    segment.previous = steps_.back().segment->number;
    segment.previous_answer.assign(answer.begin(), answer.end());
    segment.carried = steps_.back().segment->carried;
  }
  const std::size_t returned = segment.last ? program.outputs.size() : 1;
  for (const Value& x : std::span(program.outputs).subspan(returned)) {
    const DeviceTensor form{.storage = x.type, .count = x.count()};
    segment.carried[x.tensor] =
        allocate(gpu_.device, form.padded_bytes(), vulkan::Memory::device, "carried to a later segment");
  }
  Boundary boundary{.last = segment.last, .carried = segment.carried, .links = state_.links()};
  segment.replay =
      std::make_unique<Replay>(program, std::move(boundary), registry_, gpu_, weights_, pools_, options_, phases_);
  // A plan has read all that it needs of the model, so its runs do not depend on the files.
  check_files(*graph_);
  segments_.push_front(std::make_shared<const Segment>(std::move(segment)));
  std::shared_ptr<const Segment> oldest;
  if (segments_.size() > most_plans) {
    oldest = std::move(segments_.back());
    segments_.pop_back();
  }
  std::optional<Program> spent(std::move(program));
  // Freeing these takes a tenth as long as planning, so it waits until the device is busy.
  take_step(segments_.front(), inputs, [&] {
    oldest = nullptr;
    spent.reset();
  });
}

void Runner::take_step(const std::shared_ptr<const Segment>& segment, std::span<const Tensor> inputs,
                       const std::function<void()>& meanwhile) {
  Replay& replay = *segment->replay;
  std::vector<Tensor> results;
  std::int64_t missing = 0;
  if (const std::optional<Growth>& growth = segment->growth) {
    missing = missing_positions(*growth, segment->shapes, shapes_).value();
    std::vector<Tensor> full(inputs.begin(), inputs.end());
    for (std::size_t index = 0; index < shapes_.size(); ++index) {
      if (!state_.has_input(index)) full[index] = padded(inputs[index], segment->shapes[index]);
    }
    full.push_back(Tensor::of(DataType::int32, {}, std::vector{static_cast<std::int32_t>(missing)}));
    results = replay.run(full, state_.prepare(replay, growth->caches), workspace_, checkpoint_, meanwhile);
    for (std::size_t index = 0; index < results.size(); ++index) {
      if (!state_.has_output(index)) results[index] = trimmed(results[index], growth->outputs[index], missing);
    }
  } else {
    results = replay.run(inputs, state_.prepare(replay, {}), workspace_, checkpoint_, meanwhile);
  }
  if (segment->last) state_.advance(replay, missing);
  steps_.push_back({.segment = segment, .results = std::move(results)});
  if (observing_) observed_.merge(segment->replay->observed());
}

void Runner::retire(const vulkan::Buffer& buffer) {
  for (const auto& segment : segments_) segment->replay->forget(buffer);
}

void Runner::drop_old_recordings() {
  constexpr std::size_t most_dispatches = 4096;
  std::size_t dispatches = 0;
  for (const auto& segment : segments_) {
    dispatches += segment->replay->recorded_dispatches();
    const bool in_last_run = std::ranges::find(steps_, segment, &Step::segment) != steps_.end();
    if (dispatches > most_dispatches && !in_last_run) segment->replay->forget_all();
  }
}

std::vector<Tensor> Runner::run(std::span<const Tensor> given, const std::stop_token& stop) {
  stop_ = stop;
  phases_.restart();
  std::vector<Tensor> inputs(given.begin(), given.end());
  inputs.push_back(chance_.next());
  shapes_.resize(given.size());
  for (std::size_t index = 0; index < given.size(); ++index) shapes_[index] = given[index].shape();
  for (std::size_t index = 0; index < state_.links().size(); ++index)
    shapes_[state_.links()[index].input] = state_.shape(index);
  if (gpu_.device.info().kind == DeviceKind::cpu) drop_old_recordings();
  steps_.clear();
  observed_.clear();
  while (steps_.empty() || !steps_.back().segment->last) {
    if (const std::shared_ptr<const Segment> known = find_next(inputs)) {
      take_step(known, inputs);
    } else {
      plan_run(inputs);
    }
  }
  return std::move(steps_.back().results);
}

RunStatistics Runner::statistics() const {
  RunStatistics statistics{.weight_bytes = weights_.bytes(),
                           .activation_bytes = workspace_.activation_bytes(),
                           .plans = plans_made_,
                           .state_copies = state_.copies()};
  if (steps_.empty()) return statistics;
  std::uint64_t carried = 0;
  for (const auto& [tensor, range] : steps_.back().segment->carried) carried += range.size;
  statistics.activation_bytes += carried;
  double seconds = 0;
  bool timed = true;
  for (const Step& step : steps_) {
    const Plan& plan = step.segment->replay->plan();
    for (const auto& level : plan.levels) statistics.dispatches += level.size();
    statistics.submits += step.segment->replay->submissions();
    statistics.image_tensors += plan.images.places.size();
    statistics.live_bytes = std::max(statistics.live_bytes, plan.live_bytes + carried);
    const std::optional<double> own = step.segment->replay->device_seconds();
    timed = timed && own;
    seconds += own.value_or(0);
  }
  if (timed) statistics.device_seconds = seconds;
  return statistics;
}

std::vector<const Plan*> Runner::plans() const {
  std::vector<const Plan*> plans;
  plans.reserve(steps_.size());
  for (const Step& step : steps_) plans.push_back(&step.segment->replay->plan());
  return plans;
}

const Replay& Runner::only_replay() const {
  if (steps_.size() != 1) fail("the run has {} segments, because shapes or branches depend on its data", steps_.size());
  return *steps_[0].segment->replay;
}

}  // namespace hekla
