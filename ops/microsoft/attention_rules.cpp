#include <cmath>

#include "backend/base/formatted.hpp"
#include "ops/attention/heads.hpp"
#include "ops/builtin.hpp"
#include "ops/gather/gather.hpp"
#include "ops/microsoft/contract.hpp"
#include "ops/microsoft/group_query.hpp"
#include "ops/microsoft/multi_head.hpp"
#include "ops/normalize/normalize.hpp"

namespace hekla {
namespace {

double scale_or_default(const Call& call, const Value& queries) {
  const double scale = call.real("scale", 0);
  return scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(std::int64_t{queries.size(3)}));
}

GroupQuery::Rotary rotary_of(const Value& cosines, const Value& sines, bool interleaved, const Size& head_size) {
  if (cosines.rank() != 2 || cosines.shape != sines.shape || 2 * cosines.size(1) > head_size) {
    fail("cosines {} and sines {} do not fit heads of {} features", to_string(cosines.shape), to_string(sines.shape),
         head_size);
  }
  require_float(cosines);
  require_float(sines);
  return {cosines, sines, interleaved};
}

/// `positions` broadcast to [batch, token].
Value rotated_at(Builder& b, const Value& x, const GroupQuery::Rotary& rotary, const Value& positions) {
  return rotate(b, x, gather(b, rotary.cosines, positions, 0), gather(b, rotary.sines, positions, 0),
                rotary.interleaved);
}

Value rotary_embedding_rule(Builder& b, const Call& call) {
  const Value& given = call.input(0);
  const Value& cosines = call.input(2);
  const std::int64_t rotary_size = call.integer("rotary_embedding_dim", 0);
  if (cosines.size(-1) == 0 || (rotary_size != 0 && rotary_size != 2 * cosines.size(-1)))
    fail("cosines of shape {} do not fit rotary_embedding_dim = {}", to_string(cosines.shape), rotary_size);
  const bool packed = given.rank() != 4;
  const std::int64_t heads =
      rotary_size == 0 ? std::int64_t{given.size(-1) / (2 * cosines.size(-1))} : call.integer("num_heads", 0);
  const Value x = packed ? split_heads(b, given, heads) : given;
  Value positions = call.input(1);
  if (positions.rank() < 2) positions = b.add(b.reshape(positions, {1, 1}), b.iota(x.size(2), positions.type));
  const Value y = rotated_at(b, x, rotary_of(cosines, call.input(3), call.flag("interleaved"), x.size(3)), positions);
  return packed ? join_heads(b, y) : y;
}

/// A cache of `length` positions, with the new ones from each sequence's own `first` on, and zeros after them.
Value with_new_positions(Builder& b, const std::optional<Value>& past, const Value& fresh, const Value& first,
                         const Size& length) {
  const Sizes shape{fresh.size(0), fresh.size(1), length, fresh.size(3)};
  const Value distance = b.sub(unsqueeze(b.iota(length, DataType::int32), 1), b.reshape(first, {shape[0], 1, 1, 1}));
  const Value count = b.number(fresh.size(2), DataType::int32);
  const Value places = broadcast(b.clamp(distance, 0.0, b.sub(count, 1.0)), shape);
  Value later = b.select(b.less(distance, count), gather_elements(b, fresh, places, 2), 0.0);
  if (!past || past->size(2) == 0) return b.select(b.less(distance, 0.0), 0.0, later);
  require_shape(*past, "a past cache", {shape[0], shape[1], past->size(2), shape[3]});
  const Value earlier = b.pad(*past, Sizes(4), {0, 0, length - past->size(2), 0}, b.filled({}, 0, past->type));
  return b.select(b.less(distance, 0.0), earlier, later);
}

bool has_windowed_cache(const Call& call) {
  if (!call.flag("sliding_window_cache")) return false;
  const std::vector<std::string>& inputs = call.node().inputs;
  if (call.integer("local_window_size", -1) < 1 || (inputs.size() > 10 && !inputs[10].empty()))
    fail("sliding_window_cache needs a local_window_size, and is not supported with attention_bias");
  return true;
}

/// Attention whose caches keep their size, and hold only the latest positions, from their first row on. A full cache
/// drops at once all that the next token's window does not reach. The new tokens go from `first` up to `lengths`.
Values with_windowed_cache(Builder& b, const Call& call, const GroupQuery& node, const Value& first,
                           const Value& lengths) {
  const std::int64_t capacity = call.input(3).size(2);
  const std::int64_t window = node.options.window.value();
  if (capacity < window) fail("a cache of {} positions cannot hold a window of {}", capacity, window);
  const auto dropped = [&](const Value& length) {
    const auto at_once = static_cast<double>(capacity - window + 1);
    return b.mul(b.div(b.max(b.sub(length, static_cast<double>(window)), 0.0), at_once), at_once);
  };
  const Value before = dropped(first);
  const Size room = capacity + node.keys.size(2);
  const Value keys = with_new_positions(b, call.input(3), node.keys, b.sub(first, before), room);
  const Value values = with_new_positions(b, call.input(4), node.values, b.sub(first, before), room);
  const Value y = attention(
      b,
      {.queries = node.queries, .keys = keys, .values = values, .lengths = b.sub(lengths, before), .sinks = node.sinks},
      node.options);
  const Value shift = b.reshape(b.sub(dropped(lengths), before), {keys.size(0), 1, 1, 1});
  const Value rows =
      b.min(b.add(unsqueeze(b.iota(capacity, DataType::int32), 1), shift), b.number(room - 1, DataType::int32));
  const Value kept = broadcast(rows, call.input(3).shape);
  return {join_heads(b, y), gather_elements(b, keys, kept, 2), gather_elements(b, values, kept, 2)};
}

Values group_query_attention(Builder& b, const Call& call) {
  GroupQuery node(b, call);
  const std::optional<Value> past_keys = call.optional_input(3);
  const std::optional<Value> past_values = call.optional_input(4);
  if (past_keys.has_value() != past_values.has_value()) fail("past_key and past_value must be given together");
  const Size batch = node.queries.size(0);
  const Size tokens = node.queries.size(2);
  const Size total = b.sizes(b.reshape(call.input(6), {1}))[0];
  if (tokens == 0 || total < tokens) fail("total_sequence_length is {}, with {} new tokens", total, tokens);
  const Value lengths = b.add(b.cast(b.reshape(call.input(5), {batch}), DataType::int32), 1.0);

  // A first prompt may be padded on the right. Later tokens are the last of their sequence.
  const bool is_first = total == tokens;
  if (is_first) node.options.offset = 0;
  const Value first =
      is_first ? b.filled({batch}, 0, DataType::int32) : b.sub(lengths, b.number(tokens, DataType::int32));
  if (node.rotary) {
    const std::optional<Value> given = call.optional_input(9);
    Value positions = b.add(unsqueeze(first, 1), b.iota(tokens, DataType::int32));
    if (given) positions = slice(*given, -1, 0, tokens);
    node.queries = rotated_at(b, node.queries, *node.rotary, positions);
    node.keys = rotated_at(b, node.keys, *node.rotary, positions);
  }

  if (has_windowed_cache(call)) return with_windowed_cache(b, call, node, first, lengths);
  const Size length = past_keys ? std::max(past_keys->size(2), total) : total;
  const Value keys = with_new_positions(b, past_keys, node.keys, first, length);
  const Value values = with_new_positions(b, past_values, node.values, first, length);
  AttentionOperands operands{.queries = node.queries,
                             .keys = slice(keys, 2, 0, total),
                             .values = slice(values, 2, 0, total),
                             .lengths = lengths,
                             .sinks = node.sinks};
  if (const std::optional<Value> bias = call.optional_input(10)) operands.bias = slice(*bias, -1, 0, total);
  return {join_heads(b, attention(b, operands, node.options)), keys, values};
}

/// Queries, keys and values as [batch, head, token, feature], from any of the ways in which they may be packed.
std::array<Value, 3> multi_head_operands(Builder& b, const Call& call) {
  const std::int64_t heads = positive_attribute(call, "num_heads");
  const auto part = [&](const Value& x, std::int64_t index) { return move_axis(pick(x, 3, index), 2, 1); };
  const Value& query = call.input(0);
  std::array<Value, 3> operands;
  bool has_heads = false;
  if (query.rank() == 5) {
    operands = {part(query, 0), part(query, 1), part(query, 2)};
  } else if (const Value& key = call.input(1); key.rank() == 5) {
    operands = {split_heads(b, query, heads), part(key, 0), part(key, 1)};
  } else {
    has_heads = key.rank() == 4;
    const auto by_head = [&](const Value& x) { return has_heads ? x : split_heads(b, x, heads); };
    operands = {split_heads(b, query, heads), by_head(key), by_head(call.input(2))};
  }
  if (const std::optional<Value> bias = call.optional_input(3)) {
    const Sizes widths{heads * operands[0].size(3), heads * operands[1].size(3), heads * operands[2].size(3)};
    const Values biases = split_along(*bias, 0, widths);
    // Keys and values that come by head are projected already.
    for (std::size_t index = 0; index < (has_heads ? 1U : 3U); ++index)
      operands[index] = b.add(operands[index], b.reshape(biases[index], {heads, 1, operands[index].size(3)}));
  }
  return operands;
}

/// Which keys a key_padding_mask leaves, as booleans that broadcast to the scores.
Value kept_keys(Builder& b, const Value& mask, const Size& batch, const Size& keys) {
  if (mask.rank() == 1) {
    const auto part = [&](std::int64_t index) {
      return b.reshape(slice(mask, 0, index * batch, batch), {batch, 1, 1, 1});
    };
    // The end of each sequence, which its start may follow.
    const bool has_starts = !always_equal(mask.size(0), batch) && mask.size(0) == 2 * batch;
    if (!has_starts) require_shape(mask, "a key_padding_mask of lengths", {batch});
    const Value places = b.iota(keys, mask.type);
    return has_starts ? b.both(b.less(places, part(0)), b.less_equal(part(1), places)) : b.less(places, part(0));
  }
  if (mask.rank() > 3)
    throw Error(formatted("a mask of shape {} is not supported", to_string(mask.shape)), Cause::unsupported);
  return b.less(0.0, unsqueeze(mask.rank() == 2 ? unsqueeze(mask, 1) : mask, 1));
}

Values multi_head_attention(Builder& b, const Call& call) {
  auto [queries, keys, values] = multi_head_operands(b, call);
  const std::optional<Value> past = call.optional_input(6);
  if (past) {
    keys = b.concat(Values{*past, keys}, 2);
    values = b.concat(Values{call.input(7), values}, 2);
  }
  const AttentionOperands operands{.queries = queries, .keys = keys, .values = values, .bias = call.optional_input(5)};
  return {multi_head(b, call, operands, call.optional_input(4), past ? past->size(2) : Size(0)), keys, values};
}

}  // namespace

Value multi_head(Builder& b, const Call& call, AttentionOperands operands, const std::optional<Value>& mask,
                 Size past) {
  const Value& queries = operands.queries;
  if (mask) {
    const Value added = b.select(kept_keys(b, *mask, queries.size(0), operands.keys.size(2)),
                                 b.filled({}, 0, queries.type), call.real("mask_filter_value", -10000));
    operands.bias = operands.bias ? b.add(*operands.bias, added) : added;
  }
  const AttentionOptions options{.scale = scale_or_default(call, queries),
                                 .offset = past,
                                 .causal = call.flag("unidirectional") && queries.size(2) > 1};
  return join_heads(b, attention(b, operands, options));
}

GroupQuery::GroupQuery(Builder& b, const Call& call) {
  const std::int64_t heads = positive_attribute(call, "num_heads");
  const std::int64_t kv_heads = positive_attribute(call, "kv_num_heads");
  const Values parts =
      call.optional_input(1)
          ? Values{split_heads(b, call.input(0), heads), split_heads(b, call.input(1), kv_heads),
                   split_heads(b, call.input(2), kv_heads)}
          : split_along(split_heads(b, call.input(0), heads + 2 * kv_heads), 1, {heads, kv_heads, kv_heads});
  const auto normalized = [&](const Value& x, std::size_t input) {
    const std::optional<Value> weights = call.optional_input(input);
    if (!weights) return x;
    const Value normal = normalize(b, x, {3}, false, call.real("qk_norm_epsilon", 1e-6));
    return b.mul(normal, along_axis(*weights, x, 3));
  };
  queries = normalized(parts[0], 14);
  keys = normalized(parts[1], 15);
  values = parts[2];
  head_group(queries, keys, values);
  require_shape(values, "the values", {queries.size(0), kv_heads, queries.size(2), queries.size(3)});

  sinks = call.optional_input(11);
  if (!sinks && call.integer("smooth_softmax", 0) == 1) sinks = b.filled({heads}, 0, DataType::float32);
  options = {.scale = scale_or_default(call, queries),
             .soft_cap = call.real("softcap", 0),
             .offset = std::nullopt,
             .causal = true};
  if (call.integer("local_window_size", -1) >= 0) options.window = positive_attribute(call, "local_window_size");
  if (call.flag("do_rotary"))
    rotary = rotary_of(call.input(7), call.input(8), call.flag("rotary_interleaved"), queries.size(3));
}

void add_microsoft_attention_rules(Rules& rules) {
  rules.add("GroupQueryAttention", group_query_attention)
      .checks(
          Contract{.attributes = {"num_heads", "kv_num_heads", "scale", "softcap", "local_window_size", "do_rotary",
                                  "rotary_interleaved", "smooth_softmax", "qk_norm_epsilon", "sliding_window_cache"},
                   .fixed = {{"causal", 1}, {"qk_output", 0}, {"k_quant_type", "NONE"}, {"v_quant_type", "NONE"}},
                   .inputs = {"query", "key", "value", "past_key", "past_value", "seqlens_k", "total_sequence_length",
                              "cos_cache", "sin_cache", "position_ids", "attention_bias", "head_sink", "", "",
                              "q_norm_weight", "k_norm_weight"},
                   .outputs = {"output", "present_key", "present_value"}},
          has_windowed_cache);
  rules.add("MultiHeadAttention", multi_head_attention)
      .checks(Contract{
          .attributes = {"num_heads", "scale", "unidirectional", "mask_filter_value"},
          .inputs = {"query", "key", "value", "bias", "key_padding_mask", "attention_bias", "past_key", "past_value"},
          .outputs = {"output", "present_key", "present_value"}});
  rules.add("RotaryEmbedding", rotary_embedding_rule)
      .checks(Contract{.attributes = {"num_heads", "rotary_embedding_dim", "interleaved"},
                       .fixed = {{"is_packed_batching", 0}, {"scale", 1.0F}},
                       .inputs = {"input", "position_ids", "cos_cache", "sin_cache"}});
}

}  // namespace hekla
