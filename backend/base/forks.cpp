#include "backend/base/forks.hpp"

#include <pthread.h>

#include <atomic>

#include "backend/base/fail.hpp"

namespace hekla {
namespace {

/// Every run asks, so this stands in for the system call that gives the process's id.
std::uint32_t forks_so_far() {
  static std::atomic<std::uint32_t> forks = 0;
  [[maybe_unused]] static const int counting = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

}  // namespace

Origin::Origin() : forks_(forks_so_far()) {}

bool Origin::is_inherited() const { return forks_ != forks_so_far(); }

void Origin::check() const {
  if (is_inherited()) fail_after_fork();
}

void fail_after_fork() {
  fail(
      "this process was forked from one that had a device or a session open, and those do not survive a fork; start "
      "it with spawn, or fork before opening any");
}

}  // namespace hekla
