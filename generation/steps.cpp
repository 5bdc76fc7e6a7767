#include "generation/steps.hpp"

#include <algorithm>
#include <set>

#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "generation/sampling.hpp"

namespace hekla {

Steps::Steps(const Graph& model, const Gpu& gpu, const GeneratorOptions& options)
    : planner_(model, gpu, options),
      pool_(gpu.device, planner_.row_bytes(),
            [this] {
              for (Planned& planned : planned_) planned.replay.forget_all();
            }),
      workspace_(gpu.device,
                 [this](const vulkan::Buffer& buffer) {
                   for (Planned& planned : planned_) planned.replay.forget(buffer);
                 }),
      pools_(make_pools(gpu.device)) {}

Steps::Planned& Steps::planned_for(const StepKind& kind, const StepSizes& sizes,
                                   const std::function<void()>& checkpoint) {
  const std::vector<std::int64_t> numbers = planner_.open_numbers(kind, sizes);
  for (auto known = planned_.begin(); known != planned_.end(); ++known) {
    std::optional<SizeValues> values =
        known->kind == kind ? known->executable->symbols().evaluate(numbers) : std::nullopt;
    if (!values) continue;
    known->sizes = *std::move(values);
    planned_.splice(planned_.begin(), planned_, known);
    return planned_.front();
  }
  std::unique_ptr<const Executable> executable = planner_.plan(kind, sizes, checkpoint);
  ++plans_;
  if (planned_.size() == most_plans) {
    std::erase(stepped_, &planned_.back());
    planned_.pop_back();
  }
  const Executable& made = *executable;
  return planned_.emplace_front(kind, std::move(executable), Replay(made, pools_, phases_),
                                made.symbols().evaluate(numbers).value());
}

std::vector<Tensor> Steps::inputs_of(std::span<const StepRow> rows, const StepKind& kind) const {
  const std::int64_t batch = std::ssize(rows);
  const std::int64_t words = kind.penalizes ? divide_up(planner_.vocabulary(), 32) : 0;
  std::vector<std::int32_t> ids;
  std::vector<std::int32_t> positions;
  std::vector<std::int32_t> extents;
  std::vector<DrawSettings> settings;
  std::vector<std::uint32_t> seen(batch * words);
  for (std::int64_t index = 0; const auto& [sequence, tokens, past, options] : rows) {
    for (std::int64_t position = past; position < std::ssize(tokens); ++position) {
      ids.push_back(tokens[position]);
      positions.push_back(static_cast<std::int32_t>(position));
    }
    extents.push_back(static_cast<std::int32_t>(pool_.start_of(sequence)));
    extents.push_back(static_cast<std::int32_t>(tokens.size()));
    settings.push_back(options == nullptr ? DrawSettings() : draw_settings(*options, std::ssize(tokens)));
    if (kind.penalizes) {
      for (const Token token : tokens) seen[index * words + token / 32] |= 1U << token % 32;
    }
    ++index;
  }
  const Shape shape{batch, std::ssize(ids) / batch};
  std::vector inputs{
      convert(Tensor::of(DataType::int32, shape, std::move(ids)), planner_.decoder().token_type),
      convert(Tensor::of(DataType::int32, shape, std::move(positions)), planner_.decoder().position_type),
      Tensor::of(DataType::int32, {batch, 2}, std::move(extents)),
      Tensor::of(DataType::uint32, {batch, std::tuple_size_v<DrawSettings>}, std::move(settings)),
      Tensor::of(DataType::uint32, {batch, words}, std::move(seen))};
  inputs.resize(inputs.size() + pool_.buffers().size());
  return inputs;
}

Steps::Result Steps::run(std::span<const StepRow> rows, bool is_long, StepOutput output,
                         const std::function<void()>& checkpoint) {
  StepSizes sizes{.batch = std::ssize(rows), .tokens = std::ssize(rows[0].tokens) - rows[0].past};
  if (!planner_.decoder().batches) {
    sizes.start = pool_.start_of(rows[0].sequence);
    sizes.past = rows[0].past;
  }
  StepKind kind{.batch = batch_range(sizes.batch),
                .tokens = chunk_range(sizes.tokens),
                .past = length_range(sizes.past),
                .pool_rows = pool_.rows(),
                .is_long = is_long,
                .output = output};
  for (const StepRow& row : rows) {
    kind.longest = std::max(kind.longest, length_range(std::max<std::int64_t>(std::ssize(row.tokens), 2)));
    kind.penalizes = kind.penalizes || (row.options != nullptr && row.options->repetition_penalty != 1);
  }
  Planned& planned = planned_for(kind, sizes, checkpoint);

  Places places;
  for (const vulkan::Range& buffer : pool_.buffers()) places.state.push_back({.read = buffer, .written = buffer});
  Placement carried;
  phases_.restart();
  if (std::ranges::count(stepped_, &planned) > 0) overwritten_seconds_ += planned.replay.device_seconds().value_or(0);
  const std::vector<Tensor> outputs =
      planned.replay.run(inputs_of(rows, kind), planned.sizes, std::move(places), carried, workspace_, checkpoint, {});
  stepped_.push_back(&planned);
  computed_tokens_ += sizes.batch * sizes.tokens;
  if (output == StepOutput::all_logits) return {.logits = outputs[0]};
  const std::span<const Token> tokens = outputs[0].values<Token>();
  return {.tokens = {tokens.begin(), tokens.end()}, .logits = output == StepOutput::tokens ? Tensor() : outputs[1]};
}

void Steps::begin_step() {
  stepped_.clear();
  overwritten_seconds_ = 0;
}

GeneratorStatistics Steps::statistics() const {
  GeneratorStatistics statistics{.weight_bytes = planner_.weight_bytes(),
                                 .cache_bytes = pool_.bytes(),
                                 .activation_bytes = workspace_.activation_bytes(),
                                 .plans = plans_,
                                 .computed_tokens = computed_tokens_};
  for (const Planned* const planned : stepped_) {
    for (const auto& level : planned->executable->plan().levels) statistics.dispatches += level.size();
    statistics.submits += planned->replay.submissions();
  }
  for (const Planned* const planned : std::set(stepped_.begin(), stepped_.end())) {
    if (const std::optional<double> seconds = planned->replay.device_seconds())
      statistics.device_seconds = statistics.device_seconds.value_or(overwritten_seconds_) + *seconds;
  }
  return statistics;
}

StepProfile Steps::profile() const {
  if (stepped_.empty() || stepped_.back()->replay.recorded_dispatches() == 0) fail("there is no run to profile");
  const Planned& latest = *stepped_.back();
  const std::vector<double> seconds = latest.replay.time_dispatches(latest.sizes);
  StepProfile profile;
  for (std::size_t index = 0; index < seconds.size(); ++index) {
    const std::string& label = latest.executable->plan().encoding.dispatches[index].label;
    const auto known = std::ranges::find(profile, label, &TimedLabel::label);
    TimedLabel& total = known == profile.end() ? profile.emplace_back(label) : *known;
    ++total.count;
    total.seconds += seconds[index];
  }
  std::ranges::sort(profile, std::greater(), &TimedLabel::seconds);
  return profile;
}

std::string to_string(const StepProfile& profile) {
  std::string text;
  for (const auto& [label, count, seconds] : profile)
    text += formatted("{:4} x {:9.1f} us  {}\n", count, seconds / count * 1e6, label);
  return text;
}

}  // namespace hekla
