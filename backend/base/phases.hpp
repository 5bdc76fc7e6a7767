#pragma once

#include <chrono>
#include <string_view>
#include <vector>

namespace hekla {

/// What the host has spent its time on, one thing after another.
class Phases {
 public:
  struct Phase {
    std::string_view name;
    double seconds = 0;
  };

  void restart() {
    phases_.clear();
    since_ = Clock::now();
  }

  /// Names the time since the previous phase ended.
  void end(std::string_view name) {
    const Clock::time_point now = Clock::now();
    phases_.push_back({name, std::chrono::duration<double>(now - since_).count()});
    since_ = now;
  }

  [[nodiscard]] const std::vector<Phase>& list() const { return phases_; }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point since_ = Clock::now();
  std::vector<Phase> phases_;
};

}  // namespace hekla
