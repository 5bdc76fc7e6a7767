#pragma once

#include "backend/base/fail.hpp"
#include "backend/execution/primitive.hpp"

namespace hekla {

/// A primitive on weights alone, whose results reach the device ready made.
class HostPrimitive : public Primitive {
 public:
  void encode(Encoder& /*encoder*/, const Operation& /*operation*/) const final {
    fail("{} takes only weights", describe());
  }
};

}  // namespace hekla
