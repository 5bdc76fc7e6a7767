#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// Sees [batch, token, head * feature] as [batch, head, token, feature].
Value split_heads(Builder& b, const Value& x, std::int64_t heads);

/// Undoes `split_heads`.
Value join_heads(Builder& b, const Value& x);

/// Rotary embedding of [batch, head, token, feature]. The cosines and sines broadcast to [batch, token, pair], and
/// features past those pairs stay as they are. The two members of a pair are neighbours if `interleaved`.
Value rotate(Builder& b, const Value& x, const Value& cosines, const Value& sines, bool interleaved);

/// How many query heads share each head of the keys and values. Throws unless all three are
/// [batch, head, token, feature] and fit each other.
std::int64_t head_group(const Value& queries, const Value& keys, const Value& values);

}  // namespace hekla
