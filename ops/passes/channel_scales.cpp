#include <algorithm>

#include "ops/matmul/matmul.hpp"
#include "ops/passes/match.hpp"
#include "ops/passes/passes.hpp"

namespace hekla {
namespace {

/// An addition or a multiplication by a constant for each channel of a convolution's result.
struct ChannelStep {
  std::size_t operation = 0;
  Function function = Function::add;
  Value constant;
};

std::optional<ChannelStep> channel_step(const Program& program, std::size_t index, const Value& x,
                                        std::int64_t channels) {
  auto step = application_of(&program.operation(index));
  if (!step || (step->function != Function::add && step->function != Function::mul)) return std::nullopt;
  if (!step->first.value || !step->second.value) return std::nullopt;
  const bool swapped = step->second.value->tensor == x.tensor;
  const Value& varying = swapped ? *step->second.value : *step->first.value;
  const Value& constant = swapped ? *step->first.value : *step->second.value;
  if (!same_elements(varying, x) || !program.is_known(unbroadcast(constant))) return std::nullopt;
  const std::optional<Value> matrix = reshape_view(constant, {x.count() / channels, channels});
  if (!matrix || matrix->strides[0] != 0) return std::nullopt;
  return ChannelStep{.operation = index, .function = step->function, .constant = pick(*matrix, 0, 0)};
}

void fold(Program& program, const Operation& convolution, std::span<const ChannelStep> steps) {
  Builder b(program);
  Value weights = move_axis(convolution.inputs[1], 0, -1);
  std::optional<Value> shift;
  auto sources = convolution.sources;
  for (const ChannelStep& step : steps) {
    if (step.function == Function::mul) weights = b.mul(weights, step.constant);
    if (shift) {
      shift = b.apply(step.function, {*shift, step.constant});
    } else if (step.function == Function::add) {
      shift = step.constant;
    }
    const auto& more = program.operation(step.operation).sources;
    sources.insert(sources.end(), more.begin(), more.end());
  }
  const Value& before = convolution.outputs[0];
  Value y =
      b.emit(convolution.primitive, {convolution.inputs[0], move_axis(weights, -1, 0)}, before.type, before.shape);
  program.operation(program.slot(y.tensor).producers[0]).sources = sources;
  if (shift) y = b.add(y, *shift);
  Operation replacement = *program.producer(y);
  replacement.outputs = program.operation(steps.back().operation).outputs;
  program.operation(steps.back().operation) = std::move(replacement);
}

}  // namespace

void fold_channel_scales(Program& program, const Capabilities& /*capabilities*/) {
  const std::vector<std::size_t> live = program.live_operations();
  const auto convolves = [&](std::size_t index) { return program.operation(index).as<Convolution>() != nullptr; };
  if (std::ranges::none_of(live, convolves)) return;
  const std::vector<int> uses = program.use_counts();
  std::vector<std::optional<std::size_t>> reader(uses.size());
  for (const std::size_t index : live) {
    for (const Value& x : program.operation(index).epilogue.operands) {
      if (uses[x.tensor] == 1) reader[x.tensor] = index;
    }
  }
  for (const std::size_t index : live) {
    const Operation& convolution = program.operation(index);
    if (convolution.as<Convolution>() == nullptr) continue;
    // Scaling a quantized weight would widen it.
    if (const Slot& weights = program.slot(convolution.inputs[1].tensor); !weights.is_folded() || weights.format)
      continue;
    std::vector<ChannelStep> steps;
    for (Value x = convolution.outputs[0]; const std::optional<std::size_t> next = reader[x.tensor];) {
      const auto step = channel_step(program, *next, x, convolution.inputs[1].size(0));
      if (!step) break;
      steps.push_back(*step);
      x = program.operation(*next).outputs[0];
    }
    if (std::ranges::count(steps, Function::mul, &ChannelStep::function) > 0) fold(program, convolution, steps);
  }
}

}  // namespace hekla
