#pragma once

#include "backend/execution/call.hpp"
#include "ops/builder.hpp"

namespace hekla {

/// The values of minifloats, as float32. Any other type stays as it is.
Value decode_minifloats(Builder& b, const Value& x);

/// Rounds numbers to minifloats, as the node's opset and its attributes `saturate` and `round_mode` say.
Value encode_minifloats(Builder& b, const Call& call, const Value& x, DataType type);

}  // namespace hekla
