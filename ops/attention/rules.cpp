#include "ops/rules.hpp"

#include <cmath>
#include <limits>

#include "ops/attention/heads.hpp"
#include "ops/builtin.hpp"
#include "ops/gather/gather.hpp"
#include "ops/normalize/softmax.hpp"
#include "ops/product/product.hpp"

namespace hekla {
namespace {

constexpr double hidden = -std::numeric_limits<double>::infinity();

/// Query heads that share a right matrix become more rows of one product, which reads that matrix once.
Value grouped_product(Builder& b, const Value& left, const Value& right, std::int64_t group) {
  const Value rows = b.reshape(left, {left.size(0), right.size(1), group * left.size(2), left.size(3)});
  return b.reshape(matmul(b, rows, right), {left.size(0), left.size(1), left.size(2), right.size(3)});
}

Value scores_of(Builder& b, const Call& call, const Value& queries, const Value& keys, std::int64_t group) {
  require_float(queries);
  const double scale = call.real("scale", 1 / std::sqrt(static_cast<double>(queries.size(3))));
  // The scale goes first, since the plain product may overflow fp16.
  return grouped_product(b, b.mul(queries, scale), move_axis(keys, 3, 2), group);
}

Value with_past(Builder& b, const std::optional<Value>& past, const Value& x) {
  return past ? b.concat(Values{*past, x}, 2) : x;
}

Value with_mask(Builder& b, const Call& call, const Value& scores, const Value& given) {
  const bool truths = given.type == DataType::boolean;
  Value mask = truths ? given : b.cast(given, scores.type);
  // Opset 23 broadcasts a single column, and later ones pad it like any other short mask.
  if (mask.rank() > 0 && mask.size(-1) < scores.size(3) && (mask.size(-1) != 1 || call.version() > 23)) {
    const Shape before(mask.shape.size());
    Shape after = before;
    after.back() = scores.size(3) - mask.size(-1);
    mask = b.pad(mask, before, after, b.filled({}, truths ? 0 : hidden, mask.type));
  }
  mask = broadcast(mask, scores.shape);
  return truths ? b.select(mask, scores, hidden) : b.select(b.equal(mask, hidden), hidden, b.add(scores, mask));
}

/// Hides the keys that come after a query, and those past the end of a sequence. The queries follow the past, or else
/// are the last of a sequence's keys.
Value with_reach(Builder& b, const Call& call, Value scores, const std::optional<Value>& past) {
  Value offset = b.number(past ? past->size(2) : Size(0), DataType::int32);
  const Value keys = b.iota(scores.size(3), DataType::int32);
  if (const std::optional<Value> given = call.optional_input(6)) {
    require_shape(*given, "nonpad_kv_seqlen", {scores.size(0)});
    const Value lengths = b.cast(b.reshape(*given, {scores.size(0), 1, 1, 1}), DataType::int32);
    scores = b.select(b.less(keys, lengths), scores, hidden);
    if (!past) offset = b.sub(lengths, b.number(scores.size(2), DataType::int32));
  }
  if (!call.flag("is_causal")) return scores;
  const Value queries = unsqueeze(b.iota(scores.size(2), DataType::int32), 1);
  return b.select(b.less_equal(keys, b.add(queries, offset)), scores, hidden);
}

// The attribute softmax_precision needs nothing: softmax computes in fp32 whatever it reads.
Values attention(Builder& b, const Call& call) {
  const bool packed = call.input(0).rank() == 3;
  const auto by_head = [&](std::size_t index, std::string_view heads) {
    return packed ? split_heads(b, call.input(index), call.require<std::int64_t>(heads)) : call.input(index);
  };
  const std::optional<Value> past_keys = call.optional_input(4);
  const std::optional<Value> past_values = call.optional_input(5);
  if (past_keys.has_value() != past_values.has_value()) fail("past_key and past_value must be given together");
  const std::int64_t shown = call.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3) fail("qk_matmul_output_mode cannot be {}", shown);

  const Value queries = by_head(0, "q_num_heads");
  const Value keys = with_past(b, past_keys, by_head(1, "kv_num_heads"));
  const Value values = with_past(b, past_values, by_head(2, "kv_num_heads"));
  const std::int64_t group = head_group(queries, keys, values);

  const Value scores = scores_of(b, call, queries, keys, group);
  const double cap = call.real("softcap", 0);
  const Value capped = cap == 0 ? scores : b.mul(b.tanh(b.div(scores, cap)), cap);
  Value masked = with_reach(b, call, capped, past_keys);
  if (const std::optional<Value> mask = call.optional_input(3)) masked = with_mask(b, call, masked, *mask);
  const Value weights = softmax(b, masked, {3}, SoftmaxKind::masked);
  const Value y = b.cast(grouped_product(b, b.cast_as_asked(weights, values.type), values, group), queries.type);
  return {packed ? join_heads(b, y) : y, keys, values, Values{scores, capped, masked, weights}[shown]};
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
  const std::int64_t group = head_group(queries, keys, values);
  const DataType type =
      call.type("softmax_precision", queries.type == DataType::float64 ? DataType::float64 : DataType::float32);
  const Value scores = modified(call, "score_mod", b.cast_as_asked(scores_of(b, call, queries, keys, group), type));
  const Value weights = modified(call, "prob_mod", softmax(b, scores, {3}));
  return {b.cast(grouped_product(b, b.cast_as_asked(weights, values.type), values, group), queries.type)};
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
  // Features are split into two axes. Along one of them lie the two members of a pair.
  const std::int64_t members = call.flag("interleaved") ? 4 : 3;
  const auto per_pair = [&](const Value& cache) {
    const std::optional<Value> positions = call.optional_input(3);
    if (cache.rank() != (positions ? 2 : 3) || cache.size(-1) != turned / 2) {
      fail("a cache of shape {} does not fit {} pairs of features", to_string(cache.shape), turned / 2);
    }
    const Value rows = positions ? gather(b, cache, *positions, 0) : cache;
    return unsqueeze(unsqueeze(broadcast(rows, {x.size(0), x.size(2), turned / 2}), 1), members);
  };
  Sizes shape{x.size(0), x.size(1), x.size(2), turned / 2};
  shape.insert(shape.begin() + members, 2);
  const Value pairs = b.reshape(slice(x, 3, 0, turned), shape);
  const Value signs = move_axis(b.reshape(b.constant({-1, 1}, x.type), {1, 1, 1, 1, 2}), 4, members);
  const Value partners = b.mul(slice(pairs, members, 1, 2, -1), signs);
  const Value rotated = b.add(b.mul(pairs, per_pair(call.input(1))), b.mul(partners, per_pair(call.input(2))));
  shape = {x.size(0), x.size(1), x.size(2), turned};
  const Value y = b.concat(Values{b.reshape(rotated, shape), slice(x, 3, turned, x.size(3) - turned)}, 3);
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
  rules.add("Attention", attention, 23);
  rules.add("CausalConvWithState", causal_convolution, 27).checks(activation_of);
  rules.add("RotaryEmbedding", rotary_embedding, 23);
}

void add_preview_rules(Registry& registry) {
  registry.add("ai.onnx.preview", "FlexAttention", {.first_version = 1, .last_version = 1, .rule = flex_attention});
}

}  // namespace hekla
