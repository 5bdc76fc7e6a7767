#include "generation/step_planner.hpp"

#include <ranges>

#include "backend/base/arithmetic.hpp"
#include "backend/base/formatted.hpp"
#include "generation/cache_write.hpp"
#include "generation/sampling.hpp"
#include "ops/builtin.hpp"
#include "ops/passes/few_rows.hpp"
#include "runtime/guards.hpp"
#include "runtime/planner.hpp"

namespace hekla {
namespace {

/// A residual stream grows from layer to layer, in trained models up to and past the range of halves.
void widen_residual_stream(Program& program, const Capabilities& /*capabilities*/) {
  for (const std::size_t index : program.live_operations()) {
    const Operation& operation = program.operation(index);
    if (!operation.inputs.empty() && operation.primitive->use_of(0) == InputUse::normalized)
      program.fp32_tensors.push_back(operation.inputs[0].tensor);
  }
}

void check_memory(const Graph& model, const DeviceInfo& device, Precision precision) {
  std::uint64_t bytes = 0;
  for (const Tensor& weight : std::views::values(model.initializers))
    bytes += weight.bytes().size() / (precision == Precision::fp16 && weight.type() == DataType::float32 ? 2 : 1);
  if (bytes <= device.memory_bytes) return;
  throw Error(formatted("the model's weights take {} MiB, and {} has {} MiB", bytes >> 20, device.name,
                        device.memory_bytes >> 20),
              Cause::out_of_memory);
}

}  // namespace

std::int64_t batch_range(std::int64_t sequences) { return next_power_of_two(sequences); }

std::int64_t chunk_range(std::int64_t tokens) {
  if (tokens == 1) return 1;
  return tokens <= 16 ? 16 : std::max<std::int64_t>(next_power_of_two(tokens), 64);
}

std::int64_t length_range(std::int64_t length) {
  return length < 2 ? length : std::max<std::int64_t>(next_power_of_two(length), 256);
}

StepPlanner::StepPlanner(const Graph& model, Gpu gpu, const GeneratorOptions& options)
    : decoder_(model), gpu_(std::move(gpu)), options_(options), registry_(builtin_registry()), weights_(gpu_.device) {
  registry_.check(model);
  check_memory(model, gpu_.device.info(), options.precision);
  add_step_rules(registry_, step_);
  registry_.add(widen_residual_stream);
  registry_.add(fuse_head_norms);
  registry_.add(fuse_branch_norms);
  read_tensors(decoder_.graph, [&] { survey(); });
}

// A model need not declare its vocabulary or the size of its heads, and lowering tells both.
void StepPlanner::survey() {
  Program program;
  lower_step(program, {.longest = 1, .pool_rows = 1, .is_long = true, .output = StepOutput::all_logits}, {}, [] {});
  vocabulary_ = program.outputs[0].size(-1);
  for (const std::optional<StepLowering::Pool>& pool : step_.pools)
    row_bytes_.push_back(size_of(pool.value().after.type, pool.value().after.count()));
  context_length_ = decoder_.context_length;
  if (const std::optional<std::int64_t> positions = step_.rotary_positions)
    context_length_ = std::min(context_length_.value_or(*positions), *positions);
}

std::vector<std::int64_t> StepPlanner::open_numbers(const StepKind& kind, const StepSizes& sizes) const {
  std::vector<std::int64_t> numbers;
  if (kind.batch > 1) numbers.push_back(sizes.batch);
  if (kind.tokens > 1) numbers.push_back(sizes.tokens);
  if (kind.past > 1) numbers.push_back(sizes.past);
  if (!decoder_.batches) numbers.push_back(sizes.start);
  return numbers;
}

void StepPlanner::lower_step(Program& program, const StepKind& kind, const StepSizes& sizes,
                             const std::function<void()>& checkpoint) {
  const auto open = [&](const char* name, std::int64_t number, std::int64_t most) {
    return most > 1 ? program.symbols->add(name, number, {2, most}) : Size(number);
  };
  step_ = {.precision = options_.precision,
           .batch = open("sequences", sizes.batch, kind.batch),
           .tokens = open("tokens", sizes.tokens, kind.tokens),
           .longest = kind.longest,
           .pool_rows = kind.pool_rows,
           .is_long = kind.is_long,
           .all_positions = kind.output == StepOutput::all_logits,
           .past = open("past", sizes.past, kind.past)};
  if (!decoder_.batches && program.symbols != nullptr)
    step_.start = program.symbols->add("start", sizes.start, {0, kind.pool_rows});
  step_.pools.resize(decoder_.caches);
  step_.ids = program.add_input(decoder_.token_type, {step_.batch, step_.tokens});
  step_.positions = program.add_input(decoder_.position_type, {step_.batch, step_.tokens});
  step_.extents = program.add_input(DataType::int32, {step_.batch, 2});
  const Value settings = program.add_input(DataType::uint32, {step_.batch, std::tuple_size_v<DrawSettings>});
  const Value seen =
      program.add_input(DataType::uint32, {step_.batch, kind.penalizes ? divide_up(vocabulary_, 32) : 0});

  Lowering lowering(program);
  lowering.checkpoint = checkpoint;
  lowering.random_state = program.add_constant(Tensor::of(DataType::uint32, {2}, std::vector<std::uint32_t>(2)));
  lowering.ask = [](const Value& /*x*/) -> Tensor {
    throw Error("a generator cannot run a decoder whose shapes or branches depend on its tokens", Cause::unsupported);
  };
  const Value logits = lower(decoder_.graph, {}, registry_, lowering, wirings_)[0];
  require_float(logits);
  if (logits.size(0) != step_.batch || logits.size(1) != (step_.all_positions ? step_.tokens : Size(1)))
    fail("the decoder gives logits of shape {} for {} tokens", to_string(logits.shape), step_.tokens);

  Builder b(lowering);
  if (!step_.all_positions)
    program.outputs.push_back(
        sample_tokens(b, pick(logits, 1, 0), settings, kind.penalizes ? std::optional(seen) : std::nullopt));
  if (kind.output != StepOutput::tokens) program.outputs.push_back(b.cast(logits, DataType::float32));
  if (std::ranges::any_of(step_.pools, [](const auto& pool) { return !pool; }))
    fail("the decoder has a cache that its logits do not depend on");
}

std::unique_ptr<const Executable> StepPlanner::plan(const StepKind& kind, const StepSizes& sizes,
                                                    const std::function<void()>& checkpoint) {
  const Progress progress = [&](std::string_view task, std::size_t done, std::size_t total) {
    if (options_.progress) options_.progress(task, done, total);
    checkpoint();
  };
  std::unique_ptr<const Executable> executable;
  read_tensors(decoder_.graph, [&] {
    const auto symbols = std::make_shared<Symbols>();
    Program program;
    program.symbols = symbols.get();
    lower_step(program, kind, sizes, checkpoint);
    Boundary boundary{.submission_seconds = usual_submission_seconds(gpu_)};
    for (const std::optional<StepLowering::Pool>& pool : step_.pools) {
      const std::size_t input =
          std::ranges::find(program.inputs, pool.value().before.tensor, &Value::tensor) - program.inputs.begin();
      boundary.state.push_back({.link = {input, program.outputs.size()}, .update = StateUse::Update::append});
      program.outputs.push_back(pool.value().after);
    }
    Plan made = make_plan(program, registry_,
                          {.capabilities = gpu_.capabilities,
                           .precision = options_.precision,
                           .storage = options_.storage,
                           .guard_bytes = gpu_.validate ? Guards::bytes : 0,
                           .submission_seconds = boundary.submission_seconds});
    Phases phases;
    executable = std::make_unique<const Executable>(std::move(made), program, symbols, std::move(boundary), gpu_,
                                                    weights_, progress, phases);
  });
  return executable;
}

}  // namespace hekla
