#include "generation/step_rules.hpp"

#include "generation/cache_write.hpp"
#include "generation/decoder.hpp"
#include "ops/attention/heads.hpp"
#include "ops/microsoft/group_query.hpp"
#include "ops/rules.hpp"

namespace hekla {
namespace {

/// A node's pool, as [row, head, feature] of `type`.
StepLowering::Pool pool_of(Builder& b, const Call& call, StepLowering& step, Size heads, Size head_size,
                           DataType type) {
  std::optional<StepLowering::Pool>& pool = step.pools.at(call.require<std::int64_t>("cache"));
  if (!is_float(type) || type == DataType::float64) fail("a cache of {} is not supported", name_of(type));
  if (!pool) {
    DataType storage = step.precision == Precision::fp32 ? DataType::float32 : type;
    if (step.precision == Precision::fp16 && type == DataType::float32) storage = DataType::float16;
    const Sizes shape{step.pool_rows, heads, head_size};
    pool = {.before = b.program().add_input(storage, shape), .after = b.program().add_tensor(storage, shape)};
    for (const Value& x : {pool->before, pool->after}) b.program().slot(x.tensor).residence = Residence::carried;
  }
  StepLowering::Pool seen = *pool;
  seen.before.type = seen.after.type = type;
  return seen;
}

StepLowering::Pool declared_pool(Builder& b, const Call& call, StepLowering& step) {
  return pool_of(b, call, step, call.require<std::int64_t>("heads"), call.require<std::int64_t>("head_size"),
                 call.type("type"));
}

/// Some rows of a pool as [1, head, token, feature].
Value by_head(const Value& pool, Size first, Size count) {
  return unsqueeze(move_axis(slice(pool, 0, first, count), 0, 1), 0);
}

Value append(Builder& b, const Call& call, StepLowering& step, const Value& fresh) {
  const Value pool = declared_pool(b, call, step).after;
  const Value place = by_head(pool, step.start + step.past, step.tokens);
  require_shape(fresh, "the new part of a cache", place.shape);
  b.copy(fresh, place);
  return by_head(pool, step.start, step.past + step.tokens);
}

Value pooled_attention(Builder& b, const Call& call, StepLowering& step) {
  GroupQuery node(b, call);
  const Size kv_heads = node.keys.size(1);
  require_shape(node.keys, "the keys", {step.batch, kv_heads, step.tokens, node.keys.size(3)});
  if (node.rotary) {
    const std::int64_t positions = node.rotary->cosines.size(0);
    step.rotary_positions = std::min(step.rotary_positions.value_or(positions), positions);
    // The whole tables of a long context would be a good part of a small model's memory.
    for (Value* const table : {&node.rotary->cosines, &node.rotary->sines})
      *table = slice(*table, 0, 0, std::min(positions, step.longest));
  }
  const Value pool = pool_of(b, call, step, 2 * kv_heads, node.keys.size(3), node.keys.type).after;
  const Value queries = write_cache(b, node, step.extents, pool);
  const Value all = by_head(pool, 0, step.pool_rows);
  node.options.longest = step.longest;
  return join_heads(b, attention(b,
                                 {.queries = queries,
                                  .keys = slice(all, 1, 0, kv_heads),
                                  .values = slice(all, 1, kv_heads, kv_heads),
                                  .lengths = pick(step.extents, 1, 1),
                                  .sinks = node.sinks,
                                  .starts = pick(step.extents, 1, 0)},
                                 node.options));
}

Value wanted_positions(const Value& x, const StepLowering& step) {
  if (x.rank() != 3) fail("logits must be [batch, token, vocabulary], not {}", to_string(x.shape));
  return step.all_positions ? x : slice(x, 1, x.size(1) - 1, 1);
}

}  // namespace

void add_step_rules(Registry& registry, StepLowering& step) {
  Rules rules(registry, std::string(step_domain), 1);
  rules.add("Tokens", [&](Builder& /*b*/, const Call& /*call*/) { return step.ids; });
  rules.add("Positions", [&](Builder& /*b*/, const Call& /*call*/) { return step.positions; });
  rules.add("Mask", [&](Builder& b, const Call& call) {
    return b.filled({step.batch, step.past + step.tokens}, 1, call.type("type"));
  });
  rules.add("IsLong",
            [&](Builder& b, const Call& /*call*/) { return b.filled({}, step.is_long ? 1 : 0, DataType::boolean); });
  rules.add("Past", [&](Builder& b, const Call& call) {
    return by_head(declared_pool(b, call, step).before, step.start, step.past);
  });
  rules.add("Append", [&](Builder& b, const Call& call) { return append(b, call, step, call.input(0)); });
  rules.add("Keep", [&](Builder& b, const Call& call) {
    const Value& present = call.input(0);
    if (present.size(2) != step.past + step.tokens) fail("a cache must grow by one position for each token");
    return append(b, call, step, slice(present, 2, step.past, step.tokens));
  });
  rules.add("GroupQueryAttention", [&](Builder& b, const Call& call) { return pooled_attention(b, call, step); });
  rules.add("Wanted", [&](Builder& /*b*/, const Call& call) { return wanted_positions(call.input(0), step); });
}

}  // namespace hekla
