#pragma once

#include <stdexcept>

namespace hekla {

/// What Hekla throws. The message names the cause: a file, an input, a node or a device.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace hekla
