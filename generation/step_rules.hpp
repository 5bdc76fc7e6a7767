#pragma once

#include "backend/execution/registry.hpp"
#include "hekla/session.hpp"
#include "ops/builder.hpp"

namespace hekla {

/// What the rules of `step_domain` know of the run that is being lowered, and what they find.
struct StepLowering {
  Precision precision = Precision::fp16;
  Size batch = 1;
  Size tokens = 1;
  /// A bound on the sequences' lengths, the new tokens included.
  std::int64_t longest = 0;
  std::int64_t pool_rows = 0;
  bool is_long = false;
  /// Otherwise only the last position's logits are computed.
  bool all_positions = false;
  /// For a decoder that does not batch: the one sequence's first row in the pools, and the tokens before the new ones.
  Size start = 0;
  Size past = 0;

  // The program's first inputs.
  Value ids;        ///< [batch, token]
  Value positions;  ///< [batch, token]
  Value extents;    ///< [batch, 2]: a sequence's first row in the pools, and its length with the new tokens.

  /// One cache of all sequences, as two tensors in the same memory: as the run finds it, and as it leaves it. Their own
  /// type says how they are stored, and that of a view how a rule sees them.
  struct Pool {
    Value before;
    Value after;
  };
  std::vector<std::optional<Pool>> pools;
  /// How many positions the rotary tables have.
  std::optional<std::int64_t> rotary_positions;
};

/// Adds the operators that `Decoder` writes. `step` must outlive the registry.
void add_step_rules(Registry& registry, StepLowering& step);

}  // namespace hekla
