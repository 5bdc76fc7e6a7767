// LinearAttention is a recurrence over tokens, state = decay * state + key ⊗ update, which is solved here without a
// loop. Within a chunk of tokens it is a triangular system. A whole chunk is an affine map of the state, and such maps
// compose in a number of steps that is logarithmic in the number of chunks.
//
// Sequences are [batch, key head, query head of its group, chunk, token, feature].

#include <cmath>

#include "backend/base/arithmetic.hpp"
#include "ops/attention/heads.hpp"
#include "ops/builtin.hpp"
#include "ops/matmul/matmul.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/rules.hpp"

namespace hekla {
namespace {

constexpr std::int64_t chunk_axis = 3;
constexpr std::int64_t long_chunk = 64;
/// With a decay for each feature, memory grows with the length of a chunk times the features.
constexpr std::int64_t short_chunk = 16;
/// A logarithm this low leaves nothing of the state. Lower ones would only cost their running sum its accuracy.
constexpr double lowest_decay = -30;

Value transposed(const Value& x) { return move_axis(x, -1, -2); }

/// A square matrix that is one where `wanted(row, column)` holds, and zero elsewhere.
template <class Predicate>
Value pattern(Builder& b, std::int64_t size, Predicate wanted) {
  Shape ones;
  for (std::int64_t place = 0; place < size * size; ++place) ones.push_back(wanted(place / size, place % size) ? 1 : 0);
  return b.reshape(b.constant(ones, DataType::float32), {size, size});
}

/// From [batch, head, token, feature]. The zeros that fill the last chunk leave the state as it is.
Value chunked(Builder& b, const Value& x, std::int64_t group, std::int64_t chunk) {
  require_float(x);
  const std::int64_t chunks = divide_up(x.size(2), chunk);
  const Value padded = b.pad(b.cast(x, DataType::float32), Shape(4), {0, 0, chunks * chunk - x.size(2), 0},
                             b.filled({}, 0, DataType::float32));
  return b.reshape(padded, {x.size(0), x.size(1) / group, group, chunks, chunk, x.size(3)});
}

/// The product of each token of `x` with each key up to its own, as that has decayed since. Later keys give zero.
Value affinities(Builder& b, const Value& x, const Value& keys, const Value& decay_so_far) {
  const Value earlier = unsqueeze(b.cast(pattern(b, x.size(-2), std::greater_equal()), DataType::boolean), -1);
  const Value kept = b.select(earlier, b.exp(b.sub(unsqueeze(decay_so_far, -2), unsqueeze(decay_so_far, -3))), 0.0);
  if (kept.size(-1) == 1) return b.mul(matmul(b, x, transposed(keys)), pick(kept, -1, 0));
  return pick(reduce(b, Reduction::sum, b.mul(unsqueeze(x, -2), b.mul(unsqueeze(keys, -3), kept)), {-1}), -1, 0);
}

/// The inverse of the matrix that has ones on its diagonal, and below it the elements of `x`. Each step doubles the
/// diagonal blocks that are inverted. The shorter power series would cancel badly when keys are alike.
Value triangular_inverse(Builder& b, const Value& x) {
  Value inverse = pattern(b, x.size(-1), std::equal_to());
  for (std::int64_t block = 1; block < x.size(-1); block *= 2) {
    const auto joins_blocks = [block](std::int64_t row, std::int64_t column) {
      return row > column && (row ^ column) / block == 1;
    };
    const Value corners = b.mul(x, pattern(b, x.size(-1), joins_blocks));
    inverse = b.sub(inverse, block == 1 ? corners : matmul(b, matmul(b, inverse, corners), inverse));
  }
  return inverse;
}

/// The state before each chunk, where a chunk turns a state into factor * state + term.
Value starting_states(Builder& b, const Value& first, Value factors, Value terms) {
  const std::int64_t count = terms.size(chunk_axis) - 1;
  const auto part = [](const Value& x, std::int64_t start, std::int64_t end) {
    return slice(x, chunk_axis, start, end - start);
  };
  const auto join = [&](const Value& front, const Value& back) { return b.concat(Values{front, back}, chunk_axis); };
  for (std::int64_t step = 1; step < count; step *= 2) {
    const Value later = part(factors, step, count);
    terms = join(part(terms, 0, step), b.add(matmul(b, later, part(terms, 0, count - step)), part(terms, step, count)));
    factors = join(part(factors, 0, step), matmul(b, later, part(factors, 0, count - step)));
  }
  return join(first, b.add(matmul(b, part(factors, 0, count), first), part(terms, 0, count)));
}

/// An input with one of the given numbers of elements for each token.
const Value& per_token(const Call& call, std::size_t index, std::string_view name, std::int64_t few,
                       std::int64_t many) {
  const Value& x = call.input(index);
  require_shape(x, name, {call.input(0).size(0), call.input(0).size(1), x.size(-1) == few ? few : many});
  return x;
}

struct Sequences {
  Value queries;
  Value keys;
  Value values;
  Value decay;                ///< As logarithms.
  std::optional<Value> rate;  ///< Of the delta rule.
};

/// The outputs, and the state after the last chunk.
std::pair<Value, Value> solve(Builder& b, const Sequences& given, const Value& first) {
  const auto& [queries, keys, values, decay, rate] = given;
  const std::int64_t chunk = keys.size(-2);
  const Value so_far = matmul(b, pattern(b, chunk, std::greater_equal()), b.max(decay, lowest_decay));
  const Value total = slice(so_far, -2, chunk - 1, 1);
  const Value kept = b.exp(so_far);
  const Value kept_in_all = transposed(b.exp(total));
  const Value keys_at_end = transposed(b.mul(keys, b.exp(b.sub(total, so_far))));

  Value factors = b.mul(kept_in_all, pattern(b, keys.size(-1), std::equal_to()));
  Value updates = values;
  // What the delta rule takes off the updates is this, times the state before the chunk.
  std::optional<Value> recall;
  if (rate) {
    const Value inverse = triangular_inverse(b, b.mul(affinities(b, keys, keys, so_far), *rate));
    updates = matmul(b, inverse, b.mul(values, *rate));
    recall = matmul(b, inverse, b.mul(b.mul(keys, kept), *rate));
    factors = b.sub(factors, matmul(b, keys_at_end, *recall));
  }
  const Value states = starting_states(b, first, factors, matmul(b, keys_at_end, updates));
  if (recall) updates = b.sub(updates, matmul(b, *recall, states));

  const auto last = [](const Value& x) { return slice(x, chunk_axis, x.size(chunk_axis) - 1, 1); };
  return {b.add(matmul(b, b.mul(queries, kept), states), matmul(b, affinities(b, queries, keys, so_far), updates)),
          b.add(b.mul(last(kept_in_all), last(states)), matmul(b, last(keys_at_end), last(updates)))};
}

std::string_view update_rule(const Call& call) {
  return call.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
}

Values linear_attention(Builder& b, const Call& call) {
  const std::string_view rule = update_rule(call);
  const auto heads = call.require<std::int64_t>("kv_num_heads");
  const Value queries = split_heads(b, call.input(0), call.require<std::int64_t>("q_num_heads"));
  const Value keys = split_heads(b, call.input(1), heads);
  const Value values = split_heads(b, call.input(2), heads);
  const std::int64_t group = head_group(queries, keys, values);
  const std::int64_t batch = keys.size(0);
  const std::int64_t tokens = keys.size(2);
  if (queries.size(2) != tokens) fail("{} queries need as many keys, not {}", queries.size(2), tokens);
  const Shape state_shape{batch, heads, keys.size(3), values.size(3)};
  const Value past = call.optional_input(3).value_or(b.filled(state_shape, 0, queries.type));
  require_shape(past, "past_state", state_shape);
  if (keys.count() == 0 || queries.count() == 0) {
    return {b.filled({batch, tokens, queries.size(1) * values.size(3)}, 0, queries.type), past};
  }

  b.keep_node_in_fp32();
  const Value decay = rule.starts_with("gated")
                          ? split_heads(b, per_token(call, 4, "decay", heads, heads * keys.size(3)), heads)
                          : b.filled({batch, heads, tokens, 1}, 0, DataType::float32);
  const std::int64_t chunk = std::min(tokens, decay.size(3) == 1 ? long_chunk : short_chunk);
  Sequences sequences{.queries = chunked(b, queries, group, chunk),
                      .keys = chunked(b, keys, 1, chunk),
                      .values = chunked(b, values, 1, chunk),
                      .decay = chunked(b, decay, 1, chunk)};
  if (rule.ends_with("delta")) {
    const Value& rate = per_token(call, 5, "beta", 1, heads);
    sequences.rate = chunked(b, split_heads(b, rate, rate.size(2)), 1, chunk);
  }
  const auto [outputs, state] = solve(b, sequences, unsqueeze(unsqueeze(b.cast(past, DataType::float32), 2), 2));

  const double asked = call.real("scale", 0);
  const Value scaled = b.mul(outputs, asked == 0 ? 1 / std::sqrt(static_cast<double>(keys.size(3))) : asked);
  const Value y =
      b.reshape(b.cast(scaled, queries.type), {batch, queries.size(1), round_up(tokens, chunk), values.size(3)});
  return {join_heads(b, slice(y, 2, 0, tokens)), b.reshape(b.cast(state, past.type), state_shape)};
}

}  // namespace

void add_linear_attention_rules(Rules& rules) {
  rules.add("LinearAttention", linear_attention, 27).checks(update_rule);
}

}  // namespace hekla
