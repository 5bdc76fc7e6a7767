#pragma once

#include "ops/attention/attention.hpp"
#include "ops/passes/diagonals.hpp"

namespace hekla {

/// Finds the causality and the window that a score function's masks amount to, where those are constant or made from
/// positions. A mask that says no more than that is taken out of the function.
AttentionOptions recover_structure(DiagonalBounds& bounds, const AttentionSize& size, RecognizedScores& scores);

}  // namespace hekla
