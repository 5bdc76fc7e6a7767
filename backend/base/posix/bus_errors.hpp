#pragma once

#include <cstddef>
#include <span>

namespace hekla {

/// While it lives, reading a mapping past the end of its file turns the whole mapping into zeros, and raises no SIGBUS.
/// The first one installs a handler for that signal, which passes all other faults on to the previous handler.
class BusErrorGuard {
 public:
  explicit BusErrorGuard(std::span<const std::byte> mapping);
  BusErrorGuard(const BusErrorGuard&) = delete;
  BusErrorGuard& operator=(const BusErrorGuard&) = delete;
  BusErrorGuard(BusErrorGuard&&) = delete;
  BusErrorGuard& operator=(BusErrorGuard&&) = delete;
  ~BusErrorGuard();

  /// Whether that has happened.
  [[nodiscard]] bool tripped() const;

  struct Entry;

 private:
  Entry* entry_;
};

}  // namespace hekla
