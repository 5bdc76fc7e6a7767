#pragma once

#include "backend/execution/program.hpp"

namespace hekla {

/// What the device is to do for a program, before any kernel is chosen.
struct Work {
  /// The operations, each after those that it needs.
  std::vector<std::size_t> live;
  /// How each of the program's tensors is held.
  std::vector<DeviceTensor> tensors;
  /// For each of the program's operations, its stage. One stage ends before the next begins, so that both can use the
  /// same memory. Empty if there is only one.
  std::vector<std::size_t> stages;
  std::size_t bands = 0;
};

}  // namespace hekla
