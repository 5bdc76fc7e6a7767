#pragma once

#include "backend/execution/kernel.hpp"

// Keeping each submission short, so that a desktop's watchdog does not reset the GPU.
namespace hekla {

/// Estimates a dispatch's time. If that is above `limit`, its workgroups are laid out in rows that each take less, to
/// be dispatched one by one. A user's shader and a drawing stay whole.
void pace(Dispatch& dispatch, const Capabilities& capabilities, double limit);

/// Decides where submissions end, while work is added to them.
class Pacer {
 public:
  explicit Pacer(double limit) : limit_(limit) {}

  /// Adds work, and says whether a new submission must begin for it.
  bool begins_submission(double seconds) {
    const bool full = filled_ > 0 && filled_ + seconds > limit_;
    filled_ = (full ? 0 : filled_) + seconds;
    return full;
  }

 private:
  double limit_;
  double filled_ = 0;
};

}  // namespace hekla
