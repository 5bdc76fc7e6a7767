#include "ops/rules.hpp"

#include <cmath>
#include <limits>

#include "ops/attention/attention.hpp"
#include "ops/attention/heads.hpp"
#include "ops/builtin.hpp"
#include "ops/gather/gather.hpp"
#include "ops/matmul/matmul.hpp"
#include "ops/normalize/softmax.hpp"

namespace hekla {
namespace {

double scale_of(const Call& call, const Value& queries) {
  const std::int64_t head_size = queries.size(-1);
  return call.real("scale", 1 / std::sqrt(static_cast<double>(head_size)));
}

Value with_past(Builder& b, const std::optional<Value>& past, const Value& x) {
  return past ? b.concat(Values{*past, x}, 2) : x;
}

/// A mask that is shorter than the keys hides the rest. Opset 23 broadcasts a single column instead.
Value padded_mask(Builder& b, const Call& call, const Value& mask, const Size& keys) {
  if (mask.rank() == 0 || mask.size(-1) >= keys || (call.version() <= 23 && mask.size(-1) == 1)) return mask;
  const Sizes before(mask.shape.size());
  Sizes after = before;
  after.back() = keys - mask.size(-1);
  if (mask.type == DataType::boolean) return b.pad(mask, before, after, b.filled({}, 0, mask.type));
  const Value added = b.cast_as_asked(mask, call.input(0).type);
  return b.pad(added, before, after, b.filled({}, -std::numeric_limits<double>::infinity(), added.type));
}

// The attribute softmax_precision needs nothing: softmax computes in fp32 whatever it reads.
Values attention_rule(Builder& b, const Call& call) {
  const bool packed = call.input(0).rank() == 3;
  const auto by_head = [&](std::size_t index, std::string_view heads) {
    return packed ? split_heads(b, call.input(index), call.require<std::int64_t>(heads)) : call.input(index);
  };
  const std::optional<Value> past_keys = call.optional_input(4);
  const std::optional<Value> past_values = call.optional_input(5);
  if (past_keys.has_value() != past_values.has_value()) fail("past_key and past_value must be given together");
  const std::int64_t shown = call.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3) fail("qk_matmul_output_mode cannot be {}", shown);

  AttentionOperands operands{.queries = by_head(0, "q_num_heads"),
                             .keys = with_past(b, past_keys, by_head(1, "kv_num_heads")),
                             .values = with_past(b, past_values, by_head(2, "kv_num_heads")),
                             .lengths = call.optional_input(6)};
  if (const std::optional<Value> mask = call.optional_input(3)) {
    operands.bias = padded_mask(b, call, *mask, operands.keys.size(2));
  }
  AttentionOptions options{
      .scale = scale_of(call, operands.queries), .soft_cap = call.real("softcap", 0), .causal = call.flag("is_causal")};
  // The queries follow the past, or else are the last of the filled keys.
  if (past_keys) {
    options.offset = past_keys->size(2);
  } else if (operands.lengths) {
    options.offset.reset();
  }

  const auto outputs = [&](const Value& y) {
    return Values{packed ? join_heads(b, y) : y, operands.keys, operands.values};
  };
  if (!call.wants_output(3)) return outputs(attention(b, operands, options));
  const AttentionSteps steps = written_out_attention(b, operands, options);
  Values all = outputs(steps.result);
  all.push_back(Values{steps.scaled, steps.capped, steps.masked, steps.weights}[shown]);
  return all;
}

Value modified(const Call& call, std::string_view modifier, const Value& x) {
  if (!call.node().attributes.contains(modifier)) return x;
  const Values results = call.inline_graph(modifier, std::span(&x, 1));
  if (results.size() != 1 || results[0].shape != x.shape || results[0].type != x.type) {
    fail("{} must give one tensor of the shape and type that it takes", modifier);
  }
  return results[0];
}

Values flex_attention(Lowering& lowering, const Call& call) {
  Builder b(lowering);
  const Value& queries = call.input(0);
  const Value& keys = call.input(1);
  const Value& values = call.input(2);
  head_group(queries, keys, values);
  require_float(queries);
  // The scale goes first, since the plain product may overflow fp16.
  const Value products = grouped_matmul(b, b.mul(queries, scale_of(call, queries)), move_axis(keys, 3, 2));
  const DataType type =
      call.type("softmax_precision", queries.type == DataType::float64 ? DataType::float64 : DataType::float32);
  const Value scores = modified(call, "score_mod", b.cast_as_asked(products, type));
  const Value weights = modified(call, "prob_mod", softmax(b, scores, {3}));
  return {b.cast(grouped_matmul(b, b.cast_as_asked(weights, values.type), values), queries.type)};
}

Value rotary_embedding(Builder& b, const Call& call) {
  const bool packed = call.input(0).rank() != 4;
  const Value x = packed ? split_heads(b, call.input(0), call.integer("num_heads", 0)) : call.input(0);
  require_float(x);
  const std::int64_t asked = call.integer("rotary_embedding_dim", 0);
  const std::int64_t turned = asked == 0 ? std::int64_t{x.size(3)} : asked;
  if (turned < 0 || turned > x.size(3) || turned % 2 != 0) {
    fail("{} of a head's {} features cannot be rotated in pairs", turned, x.size(3));
  }
  const auto per_pair = [&](const Value& cache) {
    const std::optional<Value> positions = call.optional_input(3);
    if (cache.rank() != (positions ? 2 : 3) || cache.size(-1) != turned / 2) {
      fail("a cache of shape {} does not fit {} pairs of features", to_string(cache.shape), turned / 2);
    }
    return positions ? gather(b, cache, *positions, 0) : cache;
  };
  const Value y = rotate(b, x, per_pair(call.input(1)), per_pair(call.input(2)), call.flag("interleaved"));
  return packed ? join_heads(b, y) : y;
}

std::string_view activation_of(const Call& call) { return call.choice("activation", {"none", "silu", "swish"}); }

Values causal_convolution(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Value& weights = call.input(1);
  if (x.rank() != 3 || weights.rank() != 3 || weights.size(2) == 0) {
    fail("weights of shape {} do not fit an input of shape {}", to_string(weights.shape), to_string(x.shape));
  }
  require_shape(weights, "the weights", {x.size(1), 1, weights.size(2)});
  const Shape state_shape{x.size(0), x.size(1), weights.size(2) - 1};
  const Value past = call.optional_input(3).value_or(b.filled(state_shape, 0, x.type));
  require_shape(past, "past_state", state_shape);

  const Value whole = with_past(b, past, x);
  const Window window{.input = {whole.size(2)},
                      .output = {x.size(2)},
                      .size = {weights.size(2)},
                      .stride = {1},
                      .dilation = {1},
                      .before = {0},
                      .after = {0}};
  Value y = x.count() == 0 ? x : convolve(b, whole, weights, window, x.size(1));
  if (const std::optional<Value> bias = call.optional_input(2)) y = b.add(y, along_axis(*bias, y, 1));
  if (activation_of(call) != "none") y = b.mul(y, b.sigmoid(y));
  return {y, slice(whole, 2, x.size(2), past.size(2))};
}

}  // namespace

void add_attention_rules(Rules& rules) {
  rules.add("Attention", attention_rule, 23);
  rules.add("CausalConvWithState", causal_convolution, 27).checks(activation_of);
  rules.add("RotaryEmbedding", rotary_embedding, 23);
}

void add_preview_rules(Registry& registry) {
  registry.add("ai.onnx.preview", "FlexAttention", {.first_version = 1, .last_version = 1, .rule = flex_attention});
}

}  // namespace hekla
