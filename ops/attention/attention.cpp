#include "ops/attention/attention.hpp"

#include <limits>

#include "backend/base/formatted.hpp"
#include "ops/attention/heads.hpp"
#include "ops/gather/gather.hpp"
#include "ops/matmul/matmul.hpp"
#include "ops/normalize/softmax.hpp"

namespace hekla {
namespace {

constexpr double hidden_score = -std::numeric_limits<double>::infinity();

/// Checks the operands against each other, and gives the optional ones their full shape and their type.
AttentionSize settle(Builder& b, AttentionOperands& operands, const AttentionOptions& options) {
  auto& [queries, keys, values, lengths, sinks, bias, starts] = operands;
  const std::int64_t group = head_group(starts ? slice(queries, 0, 0, 1) : queries, keys, values);
  require_float(queries);
  require_float(values);
  if (keys.type != queries.type) fail("the types {} and {} differ", name_of(queries.type), name_of(keys.type));
  const AttentionSize size{
      queries.size(0), keys.size(1),  group, queries.size(2), starts ? options.longest : keys.size(2),
      queries.size(3), values.size(3)};
  if (lengths) {
    require_shape(*lengths, "the lengths of the sequences", {size.batch});
    if (size_of(lengths->type) > 4) lengths = b.clamp(*lengths, 0.0, double{std::numeric_limits<std::int32_t>::max()});
    lengths = b.cast(*lengths, DataType::int32);
  }
  if (sinks) {
    require_shape(*sinks, "the sinks", {size.heads()});
    require_float(*sinks);
  }
  if (bias && bias->type != DataType::boolean) bias = b.cast_as_asked(*bias, queries.type);
  if (bias) bias = broadcast(*bias, size.scores());
  return size;
}

Value with_structure(Builder& b, Value scores, const AttentionOperands& operands, const AttentionOptions& options) {
  if (!operands.lengths && !options.causal && !options.window) return scores;
  const Value keys = b.iota(scores.size(3), DataType::int32);
  Value end = b.number(scores.size(3), DataType::int32);
  if (operands.lengths) {
    end = b.clamp(b.reshape(*operands.lengths, {scores.size(0), 1, 1, 1}), 0.0, end);
    scores = b.select(b.less(keys, end), scores, hidden_score);
  }
  const Value offset = options.offset ? b.number(*options.offset, DataType::int32)
                                      : b.sub(end, b.number(scores.size(2), DataType::int32));
  const Value positions = b.add(unsqueeze(b.iota(scores.size(2), DataType::int32), 1), offset);
  if (options.causal) scores = b.select(b.less_equal(keys, positions), scores, hidden_score);
  if (!options.window) return scores;
  return b.select(b.less(b.sub(positions, b.number(*options.window, DataType::int32)), keys), scores, hidden_score);
}

Value with_bias(Builder& b, const Value& scores, const Value& bias) {
  if (bias.type == DataType::boolean) return b.select(bias, scores, hidden_score);
  return b.select(b.equal(bias, hidden_score), hidden_score, b.add(scores, bias));
}

Value weights_of(Builder& b, const Value& scores, const std::optional<Value>& sinks) {
  if (!sinks) return softmax(b, scores, {3}, SoftmaxKind::masked);
  const Value column = broadcast(along_axis(b.cast(*sinks, scores.type), scores, 1),
                                 {scores.size(0), scores.size(1), scores.size(2), 1});
  return slice(softmax(b, b.concat(Values{scores, column}, 3), {3}, SoftmaxKind::masked), 3, 0, scores.size(3));
}

}  // namespace

Attention::Attention(const AttentionSize& size, const AttentionOptions& options, const AttentionOperands& operands)
    : size_(size),
      options_(options),
      has_lengths_(operands.lengths),
      has_starts_(operands.starts),
      has_sinks_(operands.sinks),
      has_bias_(operands.bias) {}

Attention::Attention(const AttentionSize& size, const AttentionOptions& options, RecognizedScores recognized)
    : size_(size), options_(options), recognized_(std::move(recognized)) {}

AttentionOperands Attention::operands_of(const Operation& operation) const {
  AttentionOperands operands{operation.inputs[0], operation.inputs[1], operation.inputs[2]};
  std::size_t next = 3;
  if (has_lengths_) operands.lengths = operation.inputs[next++];
  if (has_starts_) operands.starts = operation.inputs[next++];
  if (has_sinks_) operands.sinks = operation.inputs[next++];
  if (has_bias_) operands.bias = operation.inputs[next];
  return operands;
}

std::string Attention::describe() const {
  std::string text = formatted("attention {}x{}x{} of {} and {}", size_.batch * size_.heads(), size_.queries,
                               size_.keys, size_.head_size, size_.value_head_size);
  if (size_.group != 1) text += formatted(", groups of {}", size_.group);
  if (options_.scale != 1) text += formatted(", scale {}", static_cast<float>(options_.scale));
  if (options_.soft_cap != 0) text += formatted(", soft cap {}", options_.soft_cap);
  if (options_.causal) text += ", causal";
  if (options_.window) text += formatted(", window {}", *options_.window);
  if (options_.causal || options_.window)
    text += options_.offset ? formatted(" from {}", *options_.offset) : " at the end";
  if (has_lengths_) text += ", lengths";
  if (has_sinks_) text += ", sinks";
  if (has_bias_ || (recognized_ && !recognized_->function.operands.empty())) text += ", bias";
  return text;
}

Value attention(Builder& b, AttentionOperands operands, const AttentionOptions& options) {
  // Flash attention has no kernel in doubles.
  if (operands.queries.type == DataType::float64 || operands.values.type == DataType::float64) {
    return written_out_attention(b, std::move(operands), options).result;
  }
  const AttentionSize size = settle(b, operands, options);
  const Sizes shape{size.batch, size.heads(), size.queries, size.value_head_size};
  if (size.keys == 0) return b.filled(shape, 0, operands.queries.type);
  Values inputs{operands.queries, operands.keys, operands.values};
  for (const std::optional<Value>& x : {operands.lengths, operands.starts, operands.sinks, operands.bias}) {
    if (x) inputs.push_back(*x);
  }
  return b.emit(std::make_shared<Attention>(size, options, operands), std::move(inputs), operands.queries.type, shape);
}

// The heads that share a right matrix become more rows of one matmul, which reads that matrix once.
Value grouped_matmul(Builder& b, const Value& left, const Value& right) {
  const std::int64_t group = left.size(1) / right.size(1);
  const Value rows = b.reshape(left, {left.size(0), right.size(1), group * left.size(2), left.size(3)});
  return b.reshape(matmul(b, rows, right), {left.size(0), left.size(1), left.size(2), right.size(3)});
}

AttentionSteps written_out_attention(Builder& b, AttentionOperands operands, const AttentionOptions& options) {
  settle(b, operands, options);
  if (operands.starts) {
    const Value rows = b.add(unsqueeze(*operands.starts, 1), b.iota(options.longest, DataType::int32));
    const Value inside = b.min(rows, b.number(operands.keys.size(2) - 1, DataType::int32));
    for (Value* const pool : {&operands.keys, &operands.values})
      *pool = move_axis(gather(b, move_axis(pick(*pool, 0, 0), 1, 0), inside, 0), 2, 1);
  }
  const double cap = options.soft_cap;
  AttentionSteps steps;
  // The scale goes first, since the plain product may overflow fp16.
  steps.scaled = grouped_matmul(b, b.mul(operands.queries, options.scale), move_axis(operands.keys, 3, 2));
  steps.capped = cap == 0 ? steps.scaled : b.mul(b.tanh(b.div(steps.scaled, cap)), cap);
  steps.masked =
      with_structure(b, operands.bias ? with_bias(b, steps.capped, *operands.bias) : steps.capped, operands, options);
  steps.weights = weights_of(b, steps.masked, operands.sinks);
  Value values = operands.values;
  if (operands.lengths) {
    // What lies in the unfilled part of a cache may be NaN, which a weight of zero would not hide.
    const Value lengths = b.reshape(*operands.lengths, {values.size(0), 1, 1, 1});
    values = b.select(b.less(unsqueeze(b.iota(values.size(2), DataType::int32), 1), lengths), values, 0.0);
  }
  steps.result =
      b.cast_as_asked(grouped_matmul(b, b.cast_as_asked(steps.weights, values.type), values), operands.queries.type);
  return steps;
}

}  // namespace hekla
