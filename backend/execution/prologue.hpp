#pragma once

#include "backend/execution/primitive.hpp"

namespace hekla {

/// A primitive with one input, which its kernel can compute as it reads.
class PrologueTaker : public Primitive {
 public:
  /// The same work on an expression's values. The expression's `result` is then the first input, and its operands are
  /// the others.
  [[nodiscard]] virtual std::shared_ptr<const Primitive> with_prologue(std::vector<Term> terms) const = 0;
};

}  // namespace hekla
