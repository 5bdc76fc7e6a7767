#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// GELU, or its approximation by tanh.
Value gelu_of(Builder& b, const Value& x, bool by_tanh);

}  // namespace hekla
