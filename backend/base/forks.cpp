#include "backend/base/forks.hpp"

#include "backend/base/fail.hpp"
#include "backend/base/system.hpp"

namespace hekla {

Origin::Origin() : forks_(os::forks_so_far()) {}

bool Origin::is_inherited() const { return forks_ != os::forks_so_far(); }

void Origin::check() const {
  if (is_inherited()) fail_after_fork();
}

void fail_after_fork() {
  fail(
      "this process was forked from one that had a device or a session open, and those do not survive a fork; start "
      "it with spawn, or fork before opening any");
}

}  // namespace hekla
