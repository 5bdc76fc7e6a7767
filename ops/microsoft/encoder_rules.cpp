// What the transformer optimizer makes of an encoder's embeddings and attention, and the quantized forms of those.

#include <algorithm>
#include <cmath>

#include "ops/attention/heads.hpp"
#include "ops/builtin.hpp"
#include "ops/elementwise/elementwise.hpp"
#include "ops/gather/gather.hpp"
#include "ops/matmul/matmul.hpp"
#include "ops/microsoft/contract.hpp"
#include "ops/microsoft/integer_matmul.hpp"
#include "ops/microsoft/multi_head.hpp"
#include "ops/microsoft/standard.hpp"
#include "ops/normalize/normalize.hpp"
#include "ops/reduce/reduce.hpp"

namespace hekla {
namespace {

/// `projected` has the queries, keys and values side by side, before their bias. A past has its keys and values
/// stacked.
Values self_attention(Builder& b, const Call& call, const Value& projected, const std::optional<Value>& mask,
                      const std::optional<Value>& past, const std::optional<Value>& bias) {
  const Sizes widths = call.find<Shape>("qkv_hidden_sizes").value_or(Shape(3, projected.size(-1) / 3));
  if (widths.size() != 3) fail("qkv_hidden_sizes must have three sizes, not {}", to_string(widths));
  Values parts = split_along(plus_input(b, projected, call, 2), -1, widths);
  for (Value& x : parts) x = split_heads(b, x, positive_attribute(call, "num_heads"));
  for (std::int64_t index = 0; past && index < 2; ++index)
    parts[index + 1] = b.concat(Values{pick(*past, 0, index), parts[index + 1]}, 2);
  const Value y = multi_head(b, call, {.queries = parts[0], .keys = parts[1], .values = parts[2], .bias = bias}, mask,
                             past ? past->size(3) : Size(0));
  return {y, call.wants_output(1) ? b.stack({parts[1], parts[2]}, 0) : y};
}

Values projected_attention(Builder& b, const Call& call) {
  return self_attention(b, call, matmul(b, call.input(0), call.input(1)), call.optional_input(3),
                        call.optional_input(4), call.optional_input(5));
}

Values quantized_attention(Builder& b, const Call& call) {
  const Value projected = scaled_integer_matmul(b, {call.input(0), call.input(3), call.optional_input(6)},
                                                {call.input(1), call.input(4), call.optional_input(7)});
  return self_attention(b, call, projected, call.optional_input(5), call.optional_input(8), std::nullopt);
}

/// The optimizer casts ids to int32, which would take a dispatch, and changes none that is within a table.
Value before_narrowing(Builder& b, const Value& ids) {
  const Value* const source = b.program().is_whole(ids) ? cast_source(b.program().producer(ids)) : nullptr;
  return source != nullptr && source->type == DataType::int64 && ids.type == DataType::int32
             ? b.reshape(*source, ids.shape)
             : ids;
}

/// `floats` takes the index of a table, gamma or beta, and the elements that are needed of it.
Values embed_and_normalize(Builder& b, const Call& call, const std::optional<Value>& positions,
                           const std::function<Value(std::size_t, const Value&)>& floats) {
  const Value& ids = call.input(0);
  if (ids.rank() != 2) fail("input_ids must be [batch, token], not {}", to_string(ids.shape));
  const auto rows = [&](std::size_t table, const Value& indices) {
    return floats(table, gather(b, call.input(table), broadcast(before_narrowing(b, indices), ids.shape), 0));
  };
  Value sum = b.add(rows(2, ids), positions ? rows(3, *positions) : floats(3, slice(call.input(3), 0, 0, ids.size(1))));
  if (const std::optional<Value> segments = call.optional_input(1)) sum = b.add(sum, rows(4, *segments));
  const auto features = [&](std::size_t index) { return along_axis(floats(index, call.input(index)), sum, -1); };
  const Value y = b.add(b.mul(normalize(b, sum, {-1}, true, call.real("epsilon", 1e-12)), features(5)), features(6));

  const std::optional<Value> mask = call.optional_input(7);
  if (!mask) return {y, b.filled({ids.size(0)}, 0, DataType::int32), sum};
  const Value kept = b.cast(b.equal(broadcast(*mask, ids.shape), 1.0), DataType::int32);
  return {y, b.reshape(reduce(b, Reduction::sum, kept, {1}), {ids.size(0)}), sum};
}

Values embedding(Builder& b, const Call& call) {
  return embed_and_normalize(b, call, call.optional_input(8), [](std::size_t /*index*/, const Value& x) { return x; });
}

Values quantized_embedding(Builder& b, const Call& call) {
  return embed_and_normalize(b, call, std::nullopt, [&](std::size_t index, const Value& x) {
    return standard(b, "DequantizeLinear", {x, call.input(index + 6), call.input(index + 11)});
  });
}

/// T5's bucket for each distance from a query to a key, from `-farthest` to `farthest`.
Shape distance_buckets(std::int64_t buckets, std::int64_t farthest, bool bidirectional) {
  const std::int64_t each_way = bidirectional ? buckets / 2 : buckets;
  const std::int64_t exact = each_way / 2;
  if (exact < 1 || farthest <= exact) fail("{} buckets do not fit max_distance = {}", buckets, farthest);
  const auto logarithm = [&](std::int64_t size) {
    return std::log(static_cast<float>(size) / static_cast<float>(exact));
  };
  Shape list = axes_between(-farthest, farthest + 1);
  for (std::int64_t& entry : list) {
    const std::int64_t first = bidirectional && entry > 0 ? each_way : 0;
    std::int64_t bucket = bidirectional ? std::abs(entry) : std::max<std::int64_t>(-entry, 0);
    if (bucket > exact)
      bucket = exact + static_cast<std::int64_t>(logarithm(bucket) / logarithm(farthest) *
                                                 static_cast<float>(each_way - exact));
    entry = first + std::min(bucket, each_way - 1);
  }
  return list;
}

Value relative_position_bias(Builder& b, const Call& call) {
  const Value& given = call.input(0);
  // It is declared as [bucket, head], and holds a row for each head.
  const Value table = b.reshape(given, {given.size(1), given.size(0)});
  const std::int64_t farthest = positive_attribute(call, "max_distance");
  const Value buckets = b.constant(distance_buckets(given.size(0), farthest, call.flag("is_bidirectional")));
  const auto positions = [&](std::size_t index) {
    return b.iota(b.sizes(b.reshape(call.input(index), {1}))[0], DataType::int32);
  };
  const Value keys = b.add(positions(2), static_cast<double>(farthest));
  const Value places = b.clamp(b.sub(keys, unsqueeze(positions(1), 1)), 0.0, static_cast<double>(2 * farthest));
  return unsqueeze(gather(b, gather(b, table, buckets, 1), places, 1), 0);
}

}  // namespace

void add_microsoft_encoder_rules(Rules& rules) {
  const Attributes plain{{"do_rotary", 0}, {"past_present_share_buffer", 0}, {"rotary_embedding_dim", 0}};
  const std::vector<std::string_view> attributes{"num_heads", "scale", "unidirectional", "mask_filter_value",
                                                 "qkv_hidden_sizes"};
  rules.add("Attention", projected_attention)
      .checks(Contract{.attributes = attributes,
                       .fixed = plain,
                       .inputs = {"input", "weights", "bias", "mask_index", "past", "attention_bias"},
                       .outputs = {"output", "present"}});
  rules.add("QAttention", quantized_attention)
      .checks(Contract{.attributes = attributes,
                       .fixed = plain,
                       .inputs = {"input", "weight", "bias", "input_scale", "weight_scale", "mask_index",
                                  "input_zero_point", "weight_zero_point", "past"},
                       .outputs = {"output", "present"}});
  // mask_index_type serves only shape inference.
  rules.add("EmbedLayerNormalization", embedding)
      .checks(Contract{.attributes = {"epsilon", "mask_index_type"},
                       .inputs = {"input_ids", "segment_ids", "word_embedding", "position_embedding",
                                  "segment_embedding", "gamma", "beta", "mask", "position_ids"},
                       .outputs = {"output", "mask_index", "embedding_sum"}});
  rules.add("QEmbedLayerNormalization", quantized_embedding)
      .checks(Contract{.attributes = {"epsilon", "mask_index_type"},
                       .inputs = {"input_ids", "segment_ids", "word_embedding", "position_embedding",
                                  "segment_embedding", "gamma", "beta", "mask", "word_scale", "position_scale",
                                  "segment_scale", "gamma_scale", "beta_scale", "word_zero_point",
                                  "position_zero_point", "segment_zero_point", "gamma_zero_point", "beta_zero_point"},
                       .outputs = {"output", "mask_index"}});
  rules.add("RelativePositionBias", relative_position_bias)
      .checks(Contract{.attributes = {"is_bidirectional", "max_distance"},
                       .inputs = {"bias_table", "query_length", "key_length"}});
}

}  // namespace hekla
