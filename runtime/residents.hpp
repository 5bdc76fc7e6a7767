#pragma once

#include <functional>
#include <map>
#include <optional>

#include "backend/execution/value.hpp"
#include "backend/vulkan/buffer.hpp"

namespace hekla {

/// The inputs and outputs of a run that lie in the caller's device memory, by their places among the graph's.
struct Residents {
  struct Input {
    DataType type = DataType::float32;
    Shape shape;
    vulkan::Range range;
  };
  std::map<std::size_t, Input> inputs;
  /// If set, it is asked for each output that the device computes. Without a range, that goes to the host.
  std::function<std::optional<vulkan::Range>(std::size_t output, DataType type, const Shape& shape)> place_output;
};

}  // namespace hekla
