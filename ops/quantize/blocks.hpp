#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// The weight whose elements the constant uint8 `bytes` hold in `format`, as one axis. The device gets those bytes,
/// and every kernel decodes what it reads.
Value decoded_blocks(Builder& b, const Value& bytes, const WeightFormat& format, DataType type);

/// The same view of several weights of one format and size, as one weight with a first axis for them.
Value stacked_blocks(Builder& b, std::span<const Value> weights);

/// Whole matrices of one format and width, as one that has all their rows.
Value joined_blocks(Builder& b, std::span<const Value> weights);

}  // namespace hekla
