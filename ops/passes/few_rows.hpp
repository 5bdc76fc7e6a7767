#pragma once

#include "ops/passes/match.hpp"

namespace hekla {

/// An RMS norm of plain rows, whose epilogue at most multiplies each column by a factor.
struct ScaledNorm {
  const Operation* operation = nullptr;
  double epsilon = 0;
  std::optional<Value> gains;
};

/// The one that makes the tensor of `x`, in rows of `length`.
std::optional<ScaledNorm> scaled_norm_behind(const Program& program, const Value& x, Size length);

/// A pass for after `fuse_few_rows`. Where a layer normalizes its result before adding it to the residual stream, the
/// next matmul of one row does both as it reads, and also stores the stream.
void fuse_branch_norms(Program& program, const Capabilities& capabilities);

}  // namespace hekla
