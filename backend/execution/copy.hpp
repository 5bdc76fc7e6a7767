#pragma once

#include "backend/execution/primitive.hpp"

namespace hekla {

/// A primitive whose result is its one input, so that planning can drop it where both are in the same place.
class Copy : public Primitive {
 public:
  [[nodiscard]] bool moves_elements() const final { return true; }
};

}  // namespace hekla
