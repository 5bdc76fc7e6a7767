#pragma once

#include "ops/attention/attention.hpp"

namespace hekla {

/// What a GroupQueryAttention node says, apart from its cache.
struct GroupQuery {
  GroupQuery(Builder& b, const Call& call);

  /// Of the new tokens, before they are rotated: [batch, head, token, feature].
  Value queries;
  Value keys;
  Value values;
  std::optional<Value> sinks;
  AttentionOptions options;

  struct Rotary {
    /// [position, pair of features]
    Value cosines;
    Value sines;
    bool interleaved = false;
  };
  std::optional<Rotary> rotary;
};

}  // namespace hekla
