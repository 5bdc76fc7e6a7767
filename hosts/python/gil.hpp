#pragma once

#include <nanobind/nanobind.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace hekla::python {

/// Lets other Python threads run while it lives. Unlike nanobind's, it is safe in a daemon thread.
class GilReleased {
 public:
  GilReleased() { ++calls_; }
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;
  GilReleased(GilReleased&&) = delete;
  GilReleased& operator=(GilReleased&&) = delete;

  ~GilReleased() {
    --calls_;
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // An interpreter that is ending unwinds the thread, which would free Python objects without the GIL.
      for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

  static void install() {
    Py_AtExit(wait_for_calls);
    // In a forked child, the calls of the parent's threads never end.
    pthread_atfork(nullptr, nullptr, [] { calls_ = 0; });
  }

 private:
  /// The libraries' static objects must outlive the calls that daemon threads are still in.
  static void wait_for_calls() {
    using namespace std::chrono_literals;
    const auto end = std::chrono::steady_clock::now() + 10s;
    while (calls_ > 0 && std::chrono::steady_clock::now() < end) std::this_thread::sleep_for(1ms);
  }

  static inline std::atomic<int> calls_ = 0;
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace hekla::python
