#pragma once

#include "hekla/generator.hpp"
#include "ops/builder.hpp"

namespace hekla {

/// What the device gives in place of a token where the logits have NaN or no finite maximum.
constexpr Token no_token = -1;

/// The settings for sampling one token, as shaders/sample_token.comp reads them.
using DrawSettings = std::array<std::uint32_t, 7>;

/// Throws, naming it, for an option that is out of range.
void check_options(const GenerationOptions& options);

/// The sampled token depends on the seed and on `position`, and on nothing else in the batch.
DrawSettings draw_settings(const GenerationOptions& options, std::int64_t position);

/// Samples an int32 token from each row of `logits`. `settings` has a row of `DrawSettings` for each, and `seen` a bit
/// for each token that the penalty applies to.
Value sample_tokens(Builder& b, const Value& logits, const Value& settings, const std::optional<Value>& seen);

}  // namespace hekla
