#include "ops/passes/masks.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace hekla {
namespace {

// A key counts as hidden if no dot product of this size lifts its score above `hiding`. The lowest half is such a mask.
constexpr double greatest_dot_product = 1e4;
constexpr double hiding = -5e4;

bool every_row_has_a_key(const Diagonals& band, const AttentionSize& size) {
  return (!band.last || *band.last >= 0) && (!band.first || *band.first + size.queries <= size.keys) &&
         (!band.first || !band.last || *band.first <= *band.last);
}

/// Puts literals in place of the operands that are one number within `band`.
void drop_constant_operands(Expression& function, DiagonalBounds& bounds, const Diagonals& band) {
  const Values operands = std::exchange(function.operands, {});
  for (Term term : std::exchange(function.terms, {})) {
    if (term.function != Function::operand) {
      function.add(std::move(term));
      continue;
    }
    const Value& x = operands[term.operand];
    const Bounds found = bounds.of(x, band);
    if (!found.is_number() || (!is_float(x.type) && x.type != DataType::boolean)) {
      function.read(x);
    } else if (is_float(x.type)) {
      function.add({.type = x.type, .real = found.low});
    } else {
      function.add({.type = x.type, .integer = found.low != 0 ? 1 : 0});
    }
  }
}

}  // namespace

AttentionOptions recover_structure(DiagonalBounds& bounds, const AttentionSize& size, RecognizedScores& scores) {
  bounds.look_at({size.batch * size.heads(), size.queries, size.keys});
  Expression& function = scores.function;
  const auto without_structure = [&] {
    drop_constant_operands(function, bounds, {});
    return AttentionOptions();
  };
  if (std::ranges::none_of(function.operands, [&](const Value& x) { return bounds.varies_both_ways(x); }))
    return without_structure();
  const auto scores_on = [&](const Diagonals& diagonals) {
    return bounds.of(function, {-greatest_dot_product, greatest_dot_product}, diagonals);
  };
  // This finds the edges. A mask that hides everything has none that matter.
  if (scores_on({}).high <= hiding) return {};

  Diagonals band;
  double greatest_hidden = -std::numeric_limits<double>::infinity();
  const auto hides = [&](const Diagonals& diagonals) {
    const double high = scores_on(diagonals).high;
    if (high <= hiding) greatest_hidden = std::max(greatest_hidden, high);
    return high <= hiding;
  };
  for (const Size& edge : std::vector(bounds.edges())) {
    if (hides({.first = edge + 1})) {
      if (!band.last || edge < *band.last) band.last = edge;
    } else if (hides({.last = edge})) {
      if (!band.first || edge >= *band.first) band.first = edge + 1;
    }
  }
  if (!band.first && !band.last) return without_structure();

  // Minus infinity always hides. A finite number hides only from a row that has a greater score.
  const double threshold = std::max<double>(greatest_hidden, std::numeric_limits<float>::lowest()) / 2;
  if (std::isinf(greatest_hidden) || (scores_on(band).low >= threshold && every_row_has_a_key(band, size))) {
    drop_constant_operands(function, bounds, band);
  } else {
    scores.hidden_below = threshold;
  }
  AttentionOptions options{.offset = band.last.value_or(0), .causal = band.last.has_value()};
  if (band.first) options.window = *options.offset - *band.first + 1;
  return options;
}

}  // namespace hekla
