#pragma once

#include "ops/builder.hpp"
#include "ops/window.hpp"

namespace hekla {

enum class Pooling : std::uint8_t { maximum, mean, mean_with_padding };

/// Takes and gives images with channels first.
Value pool(Builder& b, Pooling kind, const Value& x, const Window& window);

/// The sum under each window, of floats.
Value sum_pool(Builder& b, const Value& x, Window window);

}  // namespace hekla
