#pragma once

#include "ops/attention/attention.hpp"
#include "ops/rules.hpp"

namespace hekla {

/// What MultiHeadAttention, Attention and QAttention share. It reads the attributes `scale`, `unidirectional` and
/// `mask_filter_value`, and gives [batch, token, head * feature]. The queries follow `past` of the keys.
Value multi_head(Builder& b, const Call& call, AttentionOperands operands, const std::optional<Value>& mask, Size past);

}  // namespace hekla
