#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "hekla/export.h"

namespace hekla {

/// The failures that a program may want to tell from the rest.
enum class Cause : std::uint8_t {
  other,
  out_of_memory,
  device_lost,
  cancelled,
  unsupported,  ///< The model has an operator, an attribute or a type that Hekla or the device lacks.
};

/// What Hekla throws. The message names the cause: a file, an input, a node or a device.
class HEKLA_API Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, Cause cause = Cause::other) : std::runtime_error(message), cause_(cause) {}

  [[nodiscard]] Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

}  // namespace hekla
