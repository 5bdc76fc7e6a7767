#include "runtime/context.hpp"

#include <ranges>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"

namespace hekla {
namespace {

Bytes shapes_as_bytes(std::span<const Tensor> tensors) {
  std::vector<std::int64_t> numbers;
  for (const Tensor& tensor : tensors) {
    numbers.push_back(std::ssize(tensor.shape()));
    numbers.insert(numbers.end(), tensor.shape().begin(), tensor.shape().end());
  }
  const auto bytes = std::as_bytes(std::span(numbers));
  return {bytes.begin(), bytes.end()};
}

}  // namespace

void check_cancellation(const std::stop_token& stop, const std::function<bool()>& is_interrupted) {
  if (stop.stop_requested() || (is_interrupted && is_interrupted()))
    throw Error("the run was cancelled", Cause::cancelled);
}

Context::Context(std::shared_ptr<CompiledModel> model, const Graph& graph)
    : model_(std::move(model)),
      workspace_(model_->gpu().device, [this](const vulkan::Buffer& buffer) { retire(buffer); }),
      pools_(make_pools(model_->gpu().device)),
      state_(model_->gpu().device, pools_, [this](const vulkan::Buffer& buffer) { retire(buffer); }),
      run_{.kind = {.graph = &graph},
           .checkpoint = [this] { check_cancellation(stop_, model_->options().is_interrupted); }} {}

void Context::bind(const Link& link, const Tensor& value) {
  state_.bind(link, value);
  growth_axes_.emplace_back();
}

void Context::begin_run(std::span<const Tensor> given, std::vector<bool> wanted) {
  RunKind& kind = run_.kind;
  kind.links = state_.links();
  kind.wanted = std::move(wanted);
  kind.wanted.resize(kind.graph->outputs.size(), true);
  kind.types.resize(given.size());
  run_.shapes.resize(given.size());
  for (std::size_t index = 0; index < given.size(); ++index) {
    kind.types[index] = given[index].type();
    run_.shapes[index].assign(given[index].shape().begin(), given[index].shape().end());
  }
  for (std::size_t index = 0; index < kind.links.size(); ++index) {
    kind.wanted[kind.links[index].output] = true;
    kind.types[kind.links[index].input] = state_.type(index);
    run_.shapes[kind.links[index].input] = state_.shape(index);
  }
  for (const auto& [index, input] : run_.residents.inputs) {
    kind.types[index] = input.type;
    run_.shapes[index] = input.shape;
  }
  run_.inputs.assign(given.begin(), given.end());
  run_.inputs.push_back(random_state_->next());
  run_.steps.clear();
  replayed_.clear();
  carried_.clear();
  observed_.clear();
  loops_ = {.device_seconds = 0};
}

std::vector<Tensor> Context::run(std::span<const Tensor> given, const std::stop_token& stop, std::vector<bool> wanted,
                                 Residents residents) {
  stop_ = stop;
  phases_.restart();
  if (model_->gpu().device.info().kind == DeviceKind::cpu) drop_old_recordings();
  // The inputs belong to the caller again once the run has ended, in whichever way.
  const std::unique_ptr<RunProgress, void (*)(RunProgress*)> lent(&run_, [](RunProgress* run) {
    run->inputs.clear();
    run->residents = {};
  });
  run_.residents = std::move(residents);
  begin_run(given, std::move(wanted));

  bool planned = false;
  while (!run_.has_ended()) {
    if (std::optional<Step> known = model_->find(run_)) {
      take(*std::move(known));
    } else {
      planned = true;
      plan_rest();
    }
  }
  watch_replanning(planned ? run_.steps.back().segment->pinning_node : nullptr);
  return std::move(run_.steps.back().results);
}

void Context::plan_rest() {
  model_->check_files();
  run_.held_bytes = workspace_.activation_bytes();
  try {
    Planner(*model_, run_, growth_axes_, wirings_, phases_)
        .finish_run([this](Step step, const std::function<void()>& meanwhile) { take(std::move(step), meanwhile); });
  } catch (const Error&) {
    model_->check_files();
    throw;
  }
}

std::vector<std::string> Context::describe_range(std::span<const Tensor> given) {
  begin_run(given, {});
  run_.held_bytes = workspace_.activation_bytes();
  return Planner(*model_, run_, growth_axes_, wirings_, phases_).describe_range();
}

const std::shared_ptr<Context::Recorded>& Context::recorded_for(const std::shared_ptr<const Segment>& segment) {
  const auto found = std::ranges::find(recorded_, segment, &Recorded::segment);
  if (found != recorded_.end()) {
    recorded_.splice(recorded_.begin(), recorded_, found);
    return recorded_.front();
  }
  if (recorded_.size() == CompiledModel::most_plans) recorded_.pop_back();
  return recorded_.emplace_front(std::make_shared<Recorded>(segment, Replay(*segment->executable, pools_, phases_)));
}

void Context::take(Step step, const std::function<void()>& meanwhile) {
  const Executable& executable = *step.segment->executable;
  const std::shared_ptr<Recorded> recorded = recorded_for(step.segment);
  step.results = recorded->replay.run(run_.inputs, step.sizes, {.state = state_.prepare(executable)}, carried_,
                                      workspace_, run_.checkpoint, meanwhile, run_.residents);
  if (executable.boundary().last) {
    state_.advance(executable, step.sizes);
    // Another context may have made the plan, and found the axes.
    for (std::size_t index = 0; const StateUse& use : executable.boundary().state) {
      if (use.written_axis) growth_axes_[index] = use.written_axis;
      ++index;
    }
  } else if (const std::optional<GrowingLoop>& loop = step.segment->loop) {
    step.results = run_loop(*loop, std::move(step.results));
    step.answer = shapes_as_bytes(step.results);
    run_.inputs.insert(run_.inputs.end(), step.results.begin(), step.results.end());
  } else {
    step.answer.assign(step.results[0].bytes().begin(), step.results[0].bytes().end());
  }
  if (run_.observing) observed_.merge(recorded->replay.observed());
  run_.steps.push_back(std::move(step));
  replayed_.push_back(recorded);
}

void Context::watch_replanning(const Node* cause) {
  constexpr int patience = 8;
  replanned_runs_ = cause == nullptr ? 0 : replanned_runs_ + 1;
  if (replanned_runs_ != patience) return;
  model_->warn_once(formatted(
      "each of the last {} runs needed a new plan, because {} ties a plan to the sizes or the values that it reads",
      patience, describe(*cause)));
}

void Context::retire(const vulkan::Buffer& buffer) {
  for (const auto& recorded : recorded_) recorded->replay.forget(buffer);
}

void Context::drop_old_recordings() {
  constexpr std::size_t most_recorded = 4096;
  std::size_t dispatches = 0;
  for (const auto& recorded : recorded_) {
    dispatches += recorded->replay.recorded_dispatches();
    const bool in_last_run = std::ranges::find(run_.steps, recorded->segment, &Step::segment) != run_.steps.end();
    if (dispatches > most_recorded && !in_last_run) recorded->replay.forget_all();
  }
}

RunStatistics Context::statistics() const {
  RunStatistics statistics = loops_;
  std::uint64_t carried = 0;
  for (const vulkan::Range& range : std::views::values(carried_)) carried += range.size;
  statistics.weight_bytes = model_->weights().bytes();
  statistics.activation_bytes += workspace_.activation_bytes() + carried;
  statistics.plans = model_->plans_made();
  statistics.state_copies = state_.copies();
  if (replayed_.empty()) statistics.device_seconds.reset();
  for (const auto& recorded : replayed_) {
    const Plan& plan = recorded->segment->executable->plan();
    for (const auto& level : plan.levels) statistics.dispatches += level.size();
    statistics.submits += recorded->replay.submissions();
    statistics.image_tensors += plan.images.places.size();
    statistics.live_bytes = std::max(statistics.live_bytes, plan.live_bytes + carried);
    add_seconds(statistics.device_seconds, recorded->replay.device_seconds());
  }
  return statistics;
}

std::vector<const Plan*> Context::plans() const {
  std::vector<const Plan*> plans;
  plans.reserve(run_.steps.size());
  for (const Step& step : run_.steps) plans.push_back(&step.segment->executable->plan());
  return plans;
}

std::vector<double> Context::time_dispatches() const {
  const SizeValues& sizes = only_step().sizes;
  return replayed_[0]->replay.time_dispatches(sizes);
}

const Step& Context::only_step() const {
  if (run_.steps.size() != 1) {
    fail("the run has {} segments, because shapes or branches depend on its data", run_.steps.size());
  }
  return run_.steps[0];
}

}  // namespace hekla
